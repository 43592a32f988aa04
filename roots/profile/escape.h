/* Writes names so that profilers read each as one name. */
#pragma once

#include <stdio.h>

void rw_put_folded_name(FILE *file, const char *name);
void rw_put_perf_name(FILE *file, const char *name);
