/* From samples to a figure. A figure is also worked out from each fifth of the run alone, and the
 * range of those five is its spread. */
#ifndef BENCH_FIGURE_H
#define BENCH_FIGURE_H

#include <stddef.h>

/* In the order that they were taken. Begins as zeros. */
typedef struct series {
    double *samples;
    size_t count, capacity;
} series;

void series_add(series *to, double sample);
/* Leaves it empty. */
void series_clear(series *cleared);

enum { FIGURE_PARTS = 5 };

typedef struct figure {
    double value;
    double parts[FIGURE_PARTS];
} figure;

typedef enum percentile { LEAST = 0, MEDIAN = 50, P99 = 99, LONGEST = 100 } percentile;

/* The series must not be empty. */
figure figure_of(const series *samples, percentile rank);
figure figure_less(figure whole, figure part);
figure figure_per(figure total, double count);
/* The highest of its parts less the lowest, in the figure's unit. */
double figure_spread(figure of);

#endif
