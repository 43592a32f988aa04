#ifndef VM_FRONT_LEXER_H
#define VM_FRONT_LEXER_H

#include "vm/program.h"

enum token_kind {
    TOKEN_END,
    TOKEN_FIXED, /* a keyword or punctuation */
    TOKEN_NAME,
    TOKEN_INT,
    TOKEN_FLOAT,
    TOKEN_STRING,
};

struct token {
    enum token_kind kind;
    const char *text; /* of a string, what it stands for */
    rw_word number;
    struct position where;
};

/* Returns the tokens of a file, up to a TOKEN_END. */
const struct token *read_tokens(struct pool *pool, const char *path);

#endif
