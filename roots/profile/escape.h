/* Writes names so that profilers read each as one name. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Writes each byte that a profiler could misread as \xNN, and an empty name as \x00. */
void rw_put_escaped(FILE *file, const char *name, bool is_for_flame_graph);
