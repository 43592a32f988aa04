#include "vm/front/lexer.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct lexer {
    struct pool *pool;
    const char *next, *end;
    struct position where;
};

static const char *const keywords[] = {
    "as",     "break", "breakpoint", "catch", "continue", "else",  "false", "fn",
    "for",    "if",    "in",         "is",    "lock",     "new",   "null",  "record",
    "return", "throw", "true",       "try",   "var",      "while", NULL,
};

static const char *const pairs[] = {"==", "!=", "<=", ">=", "<<", ">>", "&&", "||", "..", NULL};

static bool is_among(const char *text, size_t length, const char *const *words)
{
    for (; *words; words++)
        if (*text == **words && strncmp(text, *words, length) == 0 && !(*words)[length])
            return true;
    return false;
}

/* Columns count characters, so UTF-8's continuation bytes take none. */
static void advance(struct lexer *lexer, size_t length)
{
    for (; length; length--) {
        char byte = *lexer->next++;
        if (byte == '\n' || (byte == '\r' && *lexer->next != '\n')) {
            lexer->where.line++;
            lexer->where.column = 1;
        } else if ((byte & 0xc0) != 0x80) {
            lexer->where.column++;
        }
    }
}

static void skip_space(struct lexer *lexer)
{
    for (;;) {
        if (isspace((unsigned char)*lexer->next))
            advance(lexer, 1);
        else if (*lexer->next == '#')
            advance(lexer, strcspn(lexer->next, "\r\n"));
        else
            return;
    }
}

static const char *take(struct lexer *lexer, size_t length)
{
    char *text = memcpy(pool_allocate(lexer->pool, length + 1, 1), lexer->next, length);
    advance(lexer, length);
    return text;
}

static void read_number(struct lexer *lexer, struct token *token)
{
    char *end = NULL;
    errno = 0;
    token->kind = TOKEN_INT;
    token->number = (rw_word)strtoll(lexer->next, &end, 10);
    bool too_large = errno == ERANGE;
    if ((*end == '.' && isdigit((unsigned char)end[1])) || *end == 'e' || *end == 'E') {
        double real = strtod(lexer->next, &end);
        token->kind = TOKEN_FLOAT;
        token->number = from_float(real);
        too_large = isinf(real);
    }
    if (too_large)
        fail_at(token->where, "this number is too large");
    if (isalpha((unsigned char)*end) || *end == '_')
        fail_at(token->where, "this number is malformed");
    token->text = take(lexer, (size_t)(end - lexer->next));
}

static void read_string(struct lexer *lexer, struct token *token)
{
    static const char escapes[] = "nt\"\\", meanings[] = "\n\t\"\\";
    char *text = NULL;
    advance(lexer, 1);
    for (size_t length = 0;; length++) {
        char byte = *lexer->next;
        if (byte == '\0' || byte == '\n' || byte == '\r')
            fail_at(token->where, "this string does not end on its line");
        text = pool_grow(lexer->pool, text, length, 1);
        if (byte == '"')
            break;
        if (byte == '\\') {
            const char *escape = memchr(escapes, lexer->next[1], sizeof escapes - 1);
            if (!escape)
                fail_at(lexer->where, "unknown escape; there are \\n, \\t, \\\" and \\\\");
            byte = meanings[escape - escapes];
            advance(lexer, 1);
        }
        text[length] = byte;
        advance(lexer, 1);
    }
    advance(lexer, 1);
    token->kind = TOKEN_STRING;
    token->text = text;
}

static struct token read_token(struct lexer *lexer)
{
    skip_space(lexer);
    struct token token = {TOKEN_FIXED, .where = lexer->where};
    unsigned char first = (unsigned char)*lexer->next;
    if (lexer->next == lexer->end) {
        token.kind = TOKEN_END;
    } else if (isdigit(first)) {
        read_number(lexer, &token);
    } else if (first == '"') {
        read_string(lexer, &token);
    } else if (isalpha(first) || first == '_') {
        size_t length = 1;
        while (isalnum((unsigned char)lexer->next[length]) || lexer->next[length] == '_')
            length++;
        token.kind = is_among(lexer->next, length, keywords) ? TOKEN_FIXED : TOKEN_NAME;
        token.text = take(lexer, length);
    } else if (ispunct(first)) {
        token.text = take(lexer, is_among(lexer->next, 2, pairs) ? 2 : 1);
    } else {
        fail_at(token.where,
                "unexpected byte 0x%02x; source is UTF-8, and ASCII outside strings and comments",
                first);
    }
    return token;
}

/* Reads up to the end, or through the first NUL, which no token accepts. */
static void read_source(struct lexer *lexer, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        err(EXIT_FAILURE, "%s", lexer->where.file);
    char *source = NULL;
    size_t capacity = 0;
    ssize_t read = getdelim(&source, &capacity, '\0', file);
    if (read < 0 && !feof(file))
        err(EXIT_FAILURE, "%s", lexer->where.file);
    size_t size = read < 0 ? 0 : (size_t)read;
    char *copy = pool_allocate(lexer->pool, size + 1, 1);
    lexer->next = size ? memcpy(copy, source, size) : copy;
    lexer->end = copy + size;
    free(source);
    (void)fclose(file);
}

const struct token *read_tokens(struct pool *pool, const char *path)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct lexer lexer = {pool, .where = {pool_escape(pool, path), 1, 1}};
    read_source(&lexer, path);
    if (strncmp(lexer.next, byte_order_mark, strlen(byte_order_mark)) == 0)
        lexer.next += strlen(byte_order_mark);
    struct token *tokens = NULL;
    for (size_t count = 0;; count++) {
        tokens = pool_grow(pool, tokens, count, sizeof *tokens);
        tokens[count] = read_token(&lexer);
        if (tokens[count].kind == TOKEN_END)
            return tokens;
    }
}
