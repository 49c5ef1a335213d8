/* Times the skimmer alone on each shape, and prints a Markdown table. */
#include <stdio.h>
#include <time.h>

#include "item/key.h"
#include "shapes.h"

enum { ROUNDS = 15 };

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* As a copy does it, checking each key; or as a comparison does, with digests and key identities. */
static double best_seconds(struct gsi_span page, bool digests)
{
    static const struct gsi_key_schema schema = {2, 1, {{"pk", GSI_TYPE_S}, {"sk", GSI_TYPE_N}}};
    struct gsi_skimmer *skimmer = gsi_skimmer_new(digests);
    struct gsi_key key = gsi_key_watch(skimmer, &schema);
    double best = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_seconds();
        struct gsi_reader reader = gsi_reader_of(page);
        struct gsi_item item;
        for (gsi_reader_array(&reader); gsi_reader_element(&reader) && gsi_skim(skimmer, &reader, &item);) {
            if (digests ? !gsi_key_id(&key, &item).low : gsi_key_check(&key, &item, NULL) != GSI_KEY_VALID)
                abort();
        }
        if (!gsi_reader_finish(&reader))
            abort();
        double took = cpu_seconds() - start;
        best = GSI_MIN(best, took);
    }
    gsi_skimmer_free(skimmer);
    return best;
}

static void report(const char *shape)
{
    struct data_set set;
    data_set_init(&set, shape);
    struct gsi_buf page = {0};
    for (size_t i = 0; i < set.body_count; i++) {
        gsi_buf_add_text(&page, i ? "," : "[");
        data_set_add_item(&set, 100000 + i, &page);
    }
    gsi_buf_add_text(&page, "]");
    printf("| %s | %.0f |", shape, (double)page.size / (double)set.body_count);
    for (int digests = 0; digests <= 1; digests++) {
        double seconds = best_seconds(gsi_buf_span(&page), digests);
        printf(" %.0f | %.1f |", seconds * 1e9 / (double)set.body_count, (double)page.size / seconds / 1e9);
    }
    printf("\n");
    gsi_buf_free(&page);
    data_set_free(&set);
}

int main(void)
{
    printf("| Shape | Bytes of JSON | ns an item | GB/s | ns with digests | GB/s with digests |\n");
    printf("|---|--:|--:|--:|--:|--:|\n");
    for (size_t i = 0; shape_name(i); i++)
        report(shape_name(i));
    return 0;
}
