/* An MPI of no known family. */
#include <stdio.h>

int PMPI_Init(int *argc, char ***argv) { return argc || argv || puts("the stranger started") < 0; }
int PMPI_Finalize(void) { return 0; }
int MPI_Init(int *, char ***) __attribute__((weak, alias("PMPI_Init")));
int MPI_Finalize(void) __attribute__((weak, alias("PMPI_Finalize")));
