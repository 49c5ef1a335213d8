/* A rebuild's state: every event in every stage, and what survives a save. */
#include "quotes.h"
#include "rebuild/state.h"
#include "unit.h"

static const char *const stage_letters = "nCcvsodaA"; /* in the order of enum gsi_stage */

/* For each event, the stage that it leads to from each stage of a live rebuild; - where it is illegal. */
/* clang-format off */
static const char *const expected_moves[GSI_ON_COUNT] = {
    /* from:                     nCcvsodaA */
    [GSI_ON_BEGUN] =            "C--------",
    [GSI_ON_REVERT_BEGUN] =     "v--------",
    [GSI_ON_TARGET_READY] =     "-c-------",
    [GSI_ON_COPIED] =           "--v------",
    [GSI_ON_IMPORTED] =         "-v-------",
    [GSI_ON_CAUGHT_UP] =        "---s-----",
    [GSI_ON_PROVED] =           "----o----",
    [GSI_ON_TARGET_KEPT] =      "---oo----",
    [GSI_ON_PROOF_LAPSED] =     "-----s---",
    [GSI_ON_HANDED_OVER] =      "-----d---",
    [GSI_ON_ABORT_BEGUN] =      "-aaaa--a-",
    [GSI_ON_ABORT_WITHDRAWN] =  "-------C-",
    [GSI_ON_ABORTED] =          "-------A-",
    [GSI_ON_SOURCE_GAP] =       "-Ccvs--a-",
    [GSI_ON_ITEMS_SKIPPED] =    "-Ccvs--a-",
    [GSI_ON_TARGET_GAP] =       "-Ccvs--a-",
    [GSI_ON_FOREIGN_WRITES] =   "-Ccvs--a-",
    [GSI_ON_OVERWRITE] =        "-Ccvs--a-",
    [GSI_ON_TARGET_CLEARED] =   "-Ccvs--a-",
    [GSI_ON_COMPARED_EQUAL] =   "---vs----",
    [GSI_ON_COMPARED_UNEQUAL] = "---v-----",
    [GSI_ON_INDEXED] =          "---v-----",
    [GSI_ON_IMPORT_CHECKED] =   "---v-----",
    [GSI_ON_PROOF_WAIVED] =     "----so---",
    [GSI_ON_WINDOW_SET] =       "---vs----",
    [GSI_ON_WINDOW_WITHDRAWN] = "-Ccvs--a-",
};
/* clang-format on */

static void deferred_indexes_come_before_any_proof(void **unused)
{
    (void)unused;
    for (int live = 0; live < 2; live++) {
        struct gsi_rebuild_state state = {GSI_STAGE_VERIFYING, .live = live, .load.indexes_pending = true};
        enum gsi_rebuild_event next = live ? GSI_ON_CAUGHT_UP : GSI_ON_PROVED;
        assert_false(gsi_rebuild_state_allows(&state, next));
        assert_true(gsi_rebuild_state_apply(&state, GSI_ON_INDEXED, NULL));
        assert_true(gsi_rebuild_state_allows(&state, next));
    }
}

static void an_imported_table_comes_with_no_evidence(void **unused)
{
    (void)unused;
    struct gsi_rebuild_state state = {GSI_STAGE_CREATING, .live = true, .has_every_change = true,
                                      .target_evidence = GSI_TARGET_OURS};
    assert_true(gsi_rebuild_state_apply(&state, GSI_ON_IMPORTED, NULL));
    assert_true(gsi_rebuild_needs_repair(&state) && !gsi_rebuild_target_is_ours(&state));
}

static void every_event_in_every_stage(void **unused)
{
    (void)unused;
    assert_int_equal(strlen(stage_letters), GSI_STAGE_COUNT);
    for (int event = 0; event < GSI_ON_COUNT; event++) {
        char moves[GSI_STAGE_COUNT + 1] = "";
        for (int stage = 0; stage < GSI_STAGE_COUNT; stage++) {
            struct gsi_rebuild_state state = {.stage = stage, .live = true};
            bool legal = gsi_rebuild_state_apply(&state, event, NULL);
            moves[stage] = legal ? stage_letters[state.stage] : '-';
            assert_true(legal || state.stage == (enum gsi_stage)stage);
            gsi_rebuild_state_free(&state);
        }
        assert_non_null(expected_moves[event]);
        assert_string_equal(moves, expected_moves[event]);
    }
}

static struct gsi_rebuild_state loaded(const char *text)
{
    struct gsi_rebuild_state state = {0};
    char *json = with_quotes(text);
    json_t *document = gsi_json_parse(gsi_span_of(json));
    free(json);
    assert_non_null(document);
    gsi_rebuild_state_load(&state, document);
    json_decref(document);
    return state;
}

static void save_and_load(struct gsi_rebuild_state *state)
{
    json_t *document = json_object();
    gsi_rebuild_state_save(state, document);
    gsi_rebuild_state_load(state, document);
    json_decref(document);
}

static const char IN_SYNC[] = "{'stage':'in_sync','live':true,'ours':true,'compare':{},"
                              "'target':{'name':'t','identity':'i'},'rejected':{'count':0}}";

static void a_zeroed_state_has_no_evidence(void **unused)
{
    (void)unused;
    struct gsi_rebuild_state state = {0};
    assert_false(gsi_rebuild_target_is_ours(&state) || state.has_every_change || state.compared);
    assert_true(gsi_rebuild_state_apply(&state, GSI_ON_BEGUN, NULL));
    save_and_load(&state);
    assert_false(gsi_rebuild_target_is_ours(&state) || state.compared);
    gsi_rebuild_state_free(&state);
}

static void lost_evidence_stays_lost_in_the_next_run(void **unused)
{
    (void)unused;
    static const struct {
        enum gsi_rebuild_event event;
        enum gsi_target_evidence target;
    } losses[] = {{GSI_ON_SOURCE_GAP, GSI_TARGET_OURS},
                  {GSI_ON_ITEMS_SKIPPED, GSI_TARGET_OURS},
                  {GSI_ON_TARGET_GAP, GSI_TARGET_UNKNOWN},
                  {GSI_ON_OVERWRITE, GSI_TARGET_UNKNOWN},
                  {GSI_ON_WINDOW_WITHDRAWN, GSI_TARGET_UNKNOWN}};
    for (size_t i = 0; i < GSI_COUNT(losses); i++) {
        struct gsi_rebuild_state state = loaded(IN_SYNC);
        assert_true(state.has_every_change && state.comparison);
        gsi_rebuild_state_apply(&state, losses[i].event, NULL);
        save_and_load(&state);
        assert_false(state.has_every_change || state.comparison);
        assert_int_equal(state.target_evidence, losses[i].target);
        gsi_rebuild_state_free(&state);
    }
}

static void only_overwrite_forgets_foreign_writes(void **unused)
{
    (void)unused;
    for (int event = GSI_ON_SOURCE_GAP; event < GSI_ON_COUNT; event++) {
        struct gsi_rebuild_state state = loaded(IN_SYNC);
        gsi_rebuild_state_apply(&state, GSI_ON_FOREIGN_WRITES, json_object());
        gsi_rebuild_state_apply(&state, event, json_object());
        save_and_load(&state);
        assert_int_equal(state.target_evidence == GSI_TARGET_FOREIGN, event != GSI_ON_OVERWRITE);
        gsi_rebuild_state_free(&state);
    }
}

static void a_lapsed_proof_leaves_no_evidence(void **unused)
{
    (void)unused;
    struct gsi_rebuild_state state = loaded(IN_SYNC);
    assert_true(gsi_rebuild_state_apply(&state, GSI_ON_PROVED, NULL));
    assert_true(gsi_rebuild_state_apply(&state, GSI_ON_PROOF_LAPSED, NULL));
    assert_false(gsi_rebuild_target_is_ours(&state) || state.has_every_change || state.compared);
    assert_true(gsi_rebuild_state_apply(&state, GSI_ON_TARGET_KEPT, NULL));
    save_and_load(&state);
    assert_false(gsi_rebuild_state_allows(&state, GSI_ON_PROOF_LAPSED));
    gsi_rebuild_state_free(&state);
}

static void a_withdrawn_abort_goes_back_no_further_than_the_copy_came(void **unused)
{
    (void)unused;
    for (int copied = 0; copied < 2; copied++) {
        struct gsi_rebuild_state state = loaded(IN_SYNC);
        state.copy.position = copied ? NULL : json_object();
        gsi_rebuild_state_apply(&state, GSI_ON_ABORT_BEGUN, NULL);
        gsi_rebuild_state_apply(&state, GSI_ON_ABORT_WITHDRAWN, NULL);
        assert_int_equal(gsi_rebuild_state_allows(&state, GSI_ON_TARGET_KEPT), copied);
        gsi_rebuild_state_free(&state);
    }
    struct gsi_rebuild_state state = loaded("{'stage':'creating','target':{'name':'t','identity':'i'}}");
    gsi_rebuild_state_apply(&state, GSI_ON_ABORT_BEGUN, NULL);
    gsi_rebuild_state_apply(&state, GSI_ON_ABORT_WITHDRAWN, NULL);
    assert_int_equal(state.stage, GSI_STAGE_CREATING);
    gsi_rebuild_state_free(&state);
}

static const char FENCED[] =
    "{'stage':'in_sync','live':true,'ours':true,'reverts':true,'closed_view':'KEYS_ONLY','compare':{},"
    "'target':{'name':'t','identity':'i'},'fences':{'token':'abc','lead_ms':300000,"
    "'source':{'revision':'1','seen_at':2,'enforced_at':3},'target':{'revision':'4','seen_at':5,'enforced_at'"
    ":6},"
    "'falls_at':7,'enforced_at':8,'lapses_at':9}}";

static void fences_and_their_window_survive_a_save(void **unused)
{
    (void)unused;
    struct gsi_rebuild_state state = loaded(FENCED);
    save_and_load(&state);
    const struct gsi_fence_state *fences = &state.fences;
    assert_string_equal(fences->token, "abc");
    assert_string_equal(fences->source.id, "1");
    assert_string_equal(fences->target.id, "4");
    assert_string_equal(state.closed_view, "KEYS_ONLY");
    assert_true(state.reverts && fences->lead_ms == 300000);
    assert_true(fences->source.seen_s == 2 && fences->source.enforced_s == 3);
    assert_true(fences->target.seen_s == 5 && fences->target.enforced_s == 6);
    assert_true(fences->window.falls_s == 7 && fences->window.enforced_s == 8 &&
                fences->window.lapses_s == 9);
    gsi_rebuild_state_free(&state);
}

static void a_rebuild_without_fences_gains_none_by_a_save(void **unused)
{
    (void)unused;
    struct gsi_rebuild_state state = loaded(IN_SYNC);
    save_and_load(&state);
    assert_false(state.fences.token || state.fences.window.falls_s || state.reverts || state.closed_view);
    gsi_rebuild_state_free(&state);
}

static void a_target_that_a_window_opens_is_no_longer_ours(void **unused)
{
    (void)unused;
    struct gsi_rebuild_state state = loaded(FENCED);
    assert_true(gsi_rebuild_state_apply(&state, GSI_ON_WINDOW_SET, NULL));
    save_and_load(&state);
    assert_true(state.has_every_change);
    assert_false(gsi_rebuild_target_is_ours(&state) || state.comparison);

    assert_true(gsi_rebuild_state_apply(&state, GSI_ON_WINDOW_WITHDRAWN, NULL));
    save_and_load(&state);
    assert_non_null(state.fences.token);
    assert_false(state.fences.window.falls_s || state.fences.window.lapses_s || state.closed_view);
    gsi_rebuild_state_free(&state);
}

static void a_comparison_clears_the_target_only_under_a_watch_or_a_fence(void **unused)
{
    (void)unused;
    static const char *const members[] = {"'live':false", "'live':true", "'fences':{'token':'abc'}"};
    for (size_t i = 0; i < GSI_COUNT(members); i++) {
        char *text = gsi_format("{'stage':'verifying',%s}", members[i]);
        struct gsi_rebuild_state state = loaded(text);
        assert_true(gsi_rebuild_state_apply(&state, GSI_ON_TARGET_CLEARED, NULL));
        assert_int_equal(gsi_rebuild_target_is_ours(&state), i > 0);
        gsi_rebuild_state_free(&state);
        free(text);
    }
}

/* A revert needs to know that the retired table's fence has stood unchanged, also after an aborted one. */
static void only_an_aborted_rebuild_forgets_its_fences(void **unused)
{
    (void)unused;
    static const struct {
        enum gsi_rebuild_event first, second;
        bool reverts, kept;
    } endings[] = {{GSI_ON_PROVED, GSI_ON_HANDED_OVER, false, true},
                   {GSI_ON_ABORT_BEGUN, GSI_ON_ABORTED, false, false},
                   {GSI_ON_ABORT_BEGUN, GSI_ON_ABORTED, true, true}};
    for (size_t i = 0; i < GSI_COUNT(endings); i++) {
        struct gsi_rebuild_state state = loaded(FENCED);
        state.reverts = endings[i].reverts;
        assert_true(gsi_rebuild_state_apply(&state, endings[i].first, NULL));
        assert_true(gsi_rebuild_state_apply(&state, endings[i].second, NULL));
        save_and_load(&state);
        assert_int_equal(state.fences.token && state.fences.source.id, endings[i].kept);
        gsi_rebuild_state_free(&state);
    }
}

static void a_revert_begins_with_no_evidence_and_never_goes_back_to_a_copy(void **unused)
{
    (void)unused;
    struct gsi_rebuild_state state = {0};
    assert_true(gsi_rebuild_state_apply(&state, GSI_ON_REVERT_BEGUN, NULL));
    save_and_load(&state);
    assert_false(gsi_rebuild_target_is_ours(&state) || state.has_every_change || state.compared);
    gsi_rebuild_state_free(&state);

    state = loaded(FENCED);
    gsi_rebuild_state_apply(&state, GSI_ON_ABORT_BEGUN, NULL);
    gsi_rebuild_state_apply(&state, GSI_ON_ABORT_WITHDRAWN, NULL);
    assert_int_equal(state.stage, GSI_STAGE_VERIFYING);
    gsi_rebuild_state_free(&state);
}

static void version_1_is_ours_only_after_a_watched_comparison_of_content(void **unused)
{
    (void)unused;
    static const char *const members[] = {
        "'watch':{'position':{}},'verification':{'mode':'content'}",
        "'watch':{'position':{}},'verification':{'mode':'content'},'unsure':true",
        "'watch':{'position':{}},'verification':{'mode':'keys'}",
        "'watch':{'position':{}},'unproved':true",
        "'verification':{'mode':'content'}",
    };
    for (size_t i = 0; i < GSI_COUNT(members); i++) {
        char *text = gsi_format("{'stage':'in_sync','live':true,%s}", members[i]);
        struct gsi_rebuild_state state = loaded(text);
        assert_int_equal(gsi_rebuild_target_is_ours(&state), i == 0);
        gsi_rebuild_state_free(&state);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_event_in_every_stage),
        cmocka_unit_test(deferred_indexes_come_before_any_proof),
        cmocka_unit_test(an_imported_table_comes_with_no_evidence),
        cmocka_unit_test(a_zeroed_state_has_no_evidence),
        cmocka_unit_test(lost_evidence_stays_lost_in_the_next_run),
        cmocka_unit_test(only_overwrite_forgets_foreign_writes),
        cmocka_unit_test(a_lapsed_proof_leaves_no_evidence),
        cmocka_unit_test(a_withdrawn_abort_goes_back_no_further_than_the_copy_came),
        cmocka_unit_test(fences_and_their_window_survive_a_save),
        cmocka_unit_test(a_rebuild_without_fences_gains_none_by_a_save),
        cmocka_unit_test(a_target_that_a_window_opens_is_no_longer_ours),
        cmocka_unit_test(a_comparison_clears_the_target_only_under_a_watch_or_a_fence),
        cmocka_unit_test(only_an_aborted_rebuild_forgets_its_fences),
        cmocka_unit_test(a_revert_begins_with_no_evidence_and_never_goes_back_to_a_copy),
        cmocka_unit_test(version_1_is_ours_only_after_a_watched_comparison_of_content),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
