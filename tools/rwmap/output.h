/* Writes names, which may be any bytes, and JSON. These end the process if memory runs out. */
#pragma once

#include <jansson.h>
#include <rootwalk/map.h>
#include <stdio.h>

/* Must be called before the other functions. */
void output_start(void);

/* Ends the process if anything written to stdout was lost. */
void output_finish(void);

/* Writes \xNN for each byte that is not part of a printable UTF-8 character. */
void put_name(FILE *to, const char *name);

/* The name itself if it is UTF-8, else as put_name writes it. Null for NULL. */
json_t *name_json(const char *name);

/* Writes `value` to stdout with json_dumpf's `flags`, and releases it. */
void put_json(json_t *value, size_t flags);

const char *type_name(rw_type type);
const char *role_name(rw_role role);
