/* The loader calls an ifunc's resolver while it relocates, before any library is ready. */
#include <stdio.h>

#ifdef LIBRARY
#define NAME(name) library_##name
#else
#define NAME(name) program_##name
int library_call(void);
#endif

static __attribute__((noinline)) int NAME(chosen)(void) { return 21; }
static int (*NAME(resolver)(void))(void) { return NAME(chosen); }

#define TEXT(name) #name
#define INDIRECT(resolver) __attribute__((ifunc(TEXT(resolver))))
static int NAME(indirect)(void) INDIRECT(NAME(resolver));

int NAME(call)(void) { return NAME(indirect)(); }

#ifndef LIBRARY
int main(void) { printf("%d\n", program_call() + library_call()); }
#endif
