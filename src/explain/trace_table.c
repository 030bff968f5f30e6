/* A trace's counts as a table that stays short on a pod. */
#include "explain/trace_advice.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum column { RANKS, STEPS, LAUNCHES, COMPILES, CACHED, COMPILING, READS, WAITING, HBM, COLUMNS };
enum { RANKS_WIDTH = 20 };

static const char *const HEADINGS[COLUMNS] = {"ranks",    "steps",   "launches",
                                              "compiles", "cached",  "compiling",
                                              "reads",    "waiting", "peak HBM"};

static uint64_t figure(const struct traced_rank *rank, enum column column)
{
    const struct trace_counts *counts = rank->counts;
    const uint64_t figures[COLUMNS] = {
        [STEPS] = rank->loop->steps,      [LAUNCHES] = counts->launches,
        [COMPILES] = counts->compiles,    [CACHED] = counts->cache_loads,
        [COMPILING] = counts->compile_ns, [READS] = counts->reads,
        [WAITING] = counts->wait_ns,      [HBM] = counts->hbm_peak};
    return figures[column];
}

static const char *format_figure(struct arena *arena, uint64_t value, enum column column)
{
    if (column == COMPILING || column == WAITING)
        return arena_printf(arena, "%.1f", (double)value / 1e9);
    if (column == HBM)
        return arena_strdup(arena, text_from_bytes((int64_t)(value & INT64_MAX)).text);
    return arena_printf(arena, "%" PRIu64, value);
}

static const char *format_cell(struct arena *arena, struct traced_ranks row, enum column column)
{
    if (column == RANKS)
        return traced_ranks_format(arena, row, RANKS_WIDTH);
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < row.count; i++) {
        uint64_t value = figure(&row.at[i], column);
        least = value < least ? value : least;
        most = value > most ? value : most;
    }
    const char *from = format_figure(arena, least, column);
    const char *to = format_figure(arena, most, column);
    const char *unit = column == COMPILING || column == WAITING ? " s" : "";
    return text_equal(from, to) ? arena_printf(arena, "%s%s", from, unit)
                                : arena_printf(arena, "%s-%s%s", from, to, unit);
}

static bool are_alike(const struct traced_rank *a, const struct traced_rank *b, bool by_steps)
{
    return trace_symptoms(a) == trace_symptoms(b) &&
           (!by_steps || a->loop->steps == b->loop->steps);
}

/* Returns the number of rows, or 0 if there would be too many. */
static size_t group(struct arena *arena, struct traced_ranks ranks, bool by_steps,
                    struct traced_ranks *rows)
{
    size_t count = 0;
    for (size_t i = 0; i < ranks.count; i++) {
        size_t row = 0;
        while (row < count && !are_alike(rows[row].at, &ranks.at[i], by_steps))
            row++;
        if (row == TRACE_TABLE_MAX_ROWS)
            return 0;
        if (row == count)
            rows[count++] = (struct traced_ranks){0};
        traced_ranks_push(arena, &rows[row], ranks.at[i]);
    }
    return count;
}

const char *trace_table(struct arena *arena, struct traced_ranks ranks)
{
    struct traced_ranks rows[TRACE_TABLE_MAX_ROWS];
    size_t count = group(arena, ranks, true, rows);
    if (count == 0)
        count = group(arena, ranks, false, rows);

    const char *cells[1 + TRACE_TABLE_MAX_ROWS][COLUMNS];
    int widths[COLUMNS] = {0};
    for (size_t line = 0; line <= count; line++) {
        for (enum column column = 0; column < COLUMNS; column++) {
            cells[line][column] =
                line == 0 ? HEADINGS[column] : format_cell(arena, rows[line - 1], column);
            int width = (int)strlen(cells[line][column]);
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    SCOPED_BUF table = {0};
    for (size_t line = 0; line <= count; line++) {
        buf_printf(&table, "\n    %-*s", widths[RANKS], cells[line][RANKS]);
        for (enum column column = STEPS; column < COLUMNS; column++)
            buf_printf(&table, "  %*s", widths[column], cells[line][column]);
    }
    return arena_copy_buf(arena, &table);
}
