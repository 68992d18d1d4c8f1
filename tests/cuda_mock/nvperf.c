/* Stands for CUPTI's two helper libraries, which only have to be found. */
typedef int nothing;
