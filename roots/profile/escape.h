/* Writes names so that profilers read each as one name. */
#ifndef ROOTS_ESCAPE_H
#define ROOTS_ESCAPE_H

#include <stdio.h>

void rw_put_folded_name(FILE *file, const char *name);
void rw_put_perf_name(FILE *file, const char *name);

#endif
