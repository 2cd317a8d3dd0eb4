/* Prints the answer and the status for each row of a table of raw features, which it reads from standard input.
 *
 * Cells are separated by commas, semicolons or tabs. A first line of names may give the columns in any order, among
 * others; without it they are the features in their order. A category is given as in the table, and a gap as an empty
 * cell, NaN or NA. True and False are 1 and 0.
 */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tables.h"

/* The Verilog's test bench defines its own. */
#ifndef PREDICT
#define PREDICT noisyvote_predict
#else
int PREDICT(const float *features, float *result);
#endif

enum { LONGEST_LINE = 1 << 20, MOST_CELLS = 1 << 14, MOST_TITLE_LINES = 20 };

static char line[LONGEST_LINE], *cells[MOST_CELLS];
static unsigned long line_number;
static unsigned places[NOISYVOTE_FEATURES], columns; /* each feature's cell, and the cells of a row */
static char separator;

static void fail(const char *before, const char *text, const char *after) {
    fprintf(stderr, "line %lu: %s%s%s\n", line_number, before, text, after);
    exit(2);
}

/* Reads the next line that holds anything, which may end in either way. Returns false at the end of the file. */
static bool read_line(void) {
    static int last;
    for (size_t length = 0;;) {
        const int next = getchar(), is_second = last == '\r' && next == '\n';
        last = next;
        if (is_second) continue;
        if (next != EOF && next != '\n' && next != '\r') {
            if (next == 0) fail("the file is not text in UTF-8; save it as CSV in that encoding", "", "");
            if (length + 1 == LONGEST_LINE) fail("it is longer than a megabyte", "", "");
            line[length++] = (char)next;
            if (line_number == 0 && length == 3 && !strncmp(line, "\xEF\xBB\xBF", 3)) length = 0;
            continue;
        }
        line[length] = '\0';
        line_number++;
        /* With one column, an empty line cannot be told from a gap. */
        if (line[strspn(line, " \t")] && (columns || line[strspn(line, " \t,;")])) return true;
        if (next == EOF) return false;
        length = 0;
    }
}

/* The first of a tab, a semicolon and a comma that the line has outside quotes. */
static char separator_of_line(void) {
    for (const char *tried = "\t;"; *tried; tried++) {
        bool is_quoted = false;
        for (const char *at = line; *at; at++) {
            if (*at == '"') is_quoted = !is_quoted;
            if (*at == *tried && !is_quoted) return *tried;
        }
    }
    return ',';
}

/* Cuts the line into cells, without their quotes and the spaces around them. Returns how many there are. */
static unsigned split(void) {
    unsigned count = 0;
    for (char *from = line, *to = line;; from++, to++) {
        bool is_quoted = false;
        if (count == MOST_CELLS) fail("it has too many cells", "", "");
        while (*from == ' ') from++;
        cells[count++] = to;
        for (; *from && (is_quoted || *from != separator); from++) {
            if (*from != '"') *to++ = *from;
            else if (is_quoted && from[1] == '"') *to++ = *from++;
            else is_quoted = !is_quoted;
        }
        const bool is_last = !*from;
        while (to > cells[count - 1] && to[-1] == ' ') to--;
        *to = '\0';
        if (is_last) return count;
    }
}

static bool alike(const char *a, const char *b) {
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) a++, b++;
    return !*a && !*b;
}

/* Returns false if the cell is no number, gap or category. A category that the column never had becomes infinite. */
static bool read_cell(unsigned feature, char *cell, float *number) {
    static const char *const GAPS[] = {"", "na", "n/a", "nan", "null", "none", "?"};
    char *end;
    if (noisyvote_category(feature, cell, number) == NOISYVOTE_OK) return true;
    *number = NAN;
    for (unsigned at = 0; at < sizeof GAPS / sizeof *GAPS; at++)
        if (alike(cell, GAPS[at])) return true;
    *number = INFINITY;
    if (!noisyvote_columns[feature].has_markers) return columns > 0; /* its categories are text */
    *number = alike(cell, "true") ? 1.0f : 0.0f;
    if (alike(cell, "true") || alike(cell, "false")) return true;
    if (separator == ';' && (end = strchr(cell, ',')) && !strchr(cell, '.')) *end = '.'; /* a decimal comma */
    *number = (float)strtod(cell, &end);
    return !*end;
}

/* Takes the cells as a header if they name every feature. Returns the first that they lack, or null. */
static const char *take_header(unsigned count) {
    const char *missing = NULL;
    for (unsigned feature = NOISYVOTE_FEATURES; feature--;) {
        unsigned exact = count, similar = count;
        for (unsigned at = count; at--;) {
            if (!strcmp(cells[at], noisyvote_feature_names[feature])) exact = at;
            if (alike(cells[at], noisyvote_feature_names[feature])) similar = at;
        }
        places[feature] = exact < count ? exact : similar;
        if (places[feature] == count) missing = noisyvote_feature_names[feature];
    }
    return missing;
}

static bool is_row(unsigned count) {
    float number;
    for (unsigned at = 0; at < NOISYVOTE_FEATURES; at++) {
        places[at] = at;
        if (count != NOISYVOTE_FEATURES || !read_cell(at, cells[at], &number)) return false;
    }
    return true;
}

static void predict_row(unsigned count) {
    float features[NOISYVOTE_FEATURES], result;
    if (count != columns) fail("it has more or fewer cells than the first", "", "");
    for (unsigned at = 0; at < NOISYVOTE_FEATURES; at++)
        if (!read_cell(at, cells[places[at]], &features[at])) fail("'", cells[places[at]], "' is not a number");
    const int status = PREDICT(features, &result);
    printf("%.9g,%d\n", (double)result, status);
}

int main(void) {
    const char *missing = noisyvote_feature_names[0];
    while (!columns) {
        if (line_number > MOST_TITLE_LINES || !read_line())
            fail("no line so far names the column '", missing, "', and the first does not hold just the features");
        const bool is_first = !separator;
        separator = separator_of_line();
        const unsigned count = split();
        const char *lacking = take_header(count);
        if (lacking && is_first && is_row(count)) {
            columns = count;
            predict_row(count);
        }
        if (!lacking) columns = count;
        else if (is_first) missing = lacking;
    }
    while (read_line()) predict_row(split());
    return 0;
}
