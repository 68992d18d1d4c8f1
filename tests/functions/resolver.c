/* The loader calls an ifunc's resolver while it relocates, before any library is ready. */
#include <stdio.h>

#ifdef LIBRARY
#define NAME(name) library_##name
#else
#define NAME(name) program_##name
int library_call(void);
#endif

static __attribute__((noinline)) int NAME(chosen)(void) { return 21; }
static volatile int is_absent;
static int (*NAME(resolver)(void))(void) { return is_absent ? NULL : NAME(chosen); }

#define TEXT(name) #name
#define INDIRECT(resolver) __attribute__((ifunc(TEXT(resolver))))
static int NAME(indirect)(void) INDIRECT(NAME(resolver));

/* With its address in data, it is resolved before the PLT is set up. */
static int (*volatile NAME(pointer))(void) = NAME(indirect);

__attribute__((noinline)) int NAME(call)(void) { return NAME(pointer)(); }

#ifndef LIBRARY
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
int cloned(int value) { return 2 * value; }
int (*volatile clone_pointer)(int) = cloned;

int main(void) { printf("%d\n", clone_pointer(program_call() + library_call())); }
#endif
