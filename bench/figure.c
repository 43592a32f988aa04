#include "bench/figure.h"

#include "bench/bench.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

void series_add(series *to, double sample)
{
    if (to->count == to->capacity) {
        to->capacity = 2 * to->capacity + 256;
        double *grown = reallocarray(to->samples, to->capacity, sizeof *grown);
        if (!grown)
            errx(EXIT_FAILURE, "no memory for %zu samples", to->capacity);
        to->samples = grown;
    }
    to->samples[to->count++] = sample;
}

void series_clear(series *cleared)
{
    free(cleared->samples);
    *cleared = (series){0};
}

static int compare_samples(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The least sample that `rank` percent of them do not exceed. */
static double sample_at(const double *samples, size_t count, percentile rank)
{
    double *sorted = memcpy(allocate_array(count, sizeof *sorted), samples, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_samples);
    double found = sorted[rank == LEAST ? 0 : (count * rank - 1) / 100];
    free(sorted);
    return found;
}

figure figure_of(const series *samples, percentile rank)
{
    figure made = {.value = sample_at(samples->samples, samples->count, rank)};
    for (size_t i = 0; i < FIGURE_PARTS; i++) {
        size_t first = samples->count * i / FIGURE_PARTS;
        size_t end = samples->count * (i + 1) / FIGURE_PARTS;
        made.parts[i] = sample_at(samples->samples + first, end > first ? end - first : 1, rank);
    }
    return made;
}

figure figure_less(figure whole, figure part)
{
    whole.value -= part.value;
    for (size_t i = 0; i < FIGURE_PARTS; i++)
        whole.parts[i] -= part.parts[i];
    return whole;
}

figure figure_per(figure total, double count)
{
    total.value /= count;
    for (size_t i = 0; i < FIGURE_PARTS; i++)
        total.parts[i] /= count;
    return total;
}

double figure_spread(figure of)
{
    double low = of.parts[0], high = low;
    for (size_t i = 1; i < FIGURE_PARTS; i++) {
        low = of.parts[i] < low ? of.parts[i] : low;
        high = of.parts[i] > high ? of.parts[i] : high;
    }
    return high - low;
}
