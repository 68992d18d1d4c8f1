/* The release of Caliper for which ergscope stands in.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALIPER_CONFIG_H
#define ERGSCOPE_CALIPER_CALIPER_CONFIG_H

#define CALIPER_MAJOR_VERSION 2
#define CALIPER_MINOR_VERSION 14
#define CALIPER_PATCH_VERSION 0
#define CALIPER_VERSION "2.14.0"

/* Both are found when the program runs. */
#define CALIPER_HAVE_MPI
#define CALIPER_HAVE_ADIAK

#endif
