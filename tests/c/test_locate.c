#include "base/file.h"
#include "ramet/model.h"
#include "support/faults.h"
#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMMIT "0123456789abcdef0123456789abcdef01234567"
#define REPOSITORY "my caché/models--owner--model-1.5"
#define SNAPSHOT REPOSITORY "/snapshots/" COMMIT

static ramet_error err;
static char scratch[] = "/tmp/ramet-locate-XXXXXX";

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0, "%s", path);
}

static int make_cache(void **state __attribute__((unused))) {
    static const char *const folders[] = {
        "my caché", REPOSITORY, REPOSITORY "/refs", REPOSITORY "/refs/pr", REPOSITORY "/snapshots", SNAPSHOT,
    };
    if (!mkdtemp(scratch) || chdir(scratch) != 0) return -1;
    for (size_t i = 0; i < RMT_COUNT(folders); i++) mkdir(folders[i], 0700);
    write_text(REPOSITORY "/refs/main", COMMIT);
    write_text(REPOSITORY "/refs/pr/1", COMMIT "\r\n");
    write_text(REPOSITORY "/refs/deleted", "ffffffffffffffffffffffffffffffffffffffff");
    write_text(REPOSITORY "/refs/damaged", "../../../../../../../../../../../../../.");
    return setenv("HF_HUB_CACHE", "my caché", 1);
}

static int remove_entry(const char *path, const struct stat *facts __attribute__((unused)),
                        int kind __attribute__((unused)), struct FTW *place __attribute__((unused))) {
    return remove(path);
}
static int remove_cache(void **state __attribute__((unused))) {
    return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void check_location(const char *model, const char *expected) {
    char *path = NULL;
    CHECK_OK(ramet_model_locate(model, &path, &err));
    assert_string_equal(path, expected);
    ramet_free(path);
}

static void check_cache_folder(const char *expected) {
    char *path = NULL;
    CHECK_OK(ramet_hub_folder(&path, &err));
    assert_string_equal(path, expected);
    ramet_free(path);
}

TEST(a_path_that_exists_stands_for_itself) {
    check_location("my caché", "my caché");
    check_location(REPOSITORY "/refs/main", REPOSITORY "/refs/main");
}

TEST(a_name_leads_to_its_snapshot) {
    check_location("owner/model-1.5", SNAPSHOT);
    check_location("owner/model-1.5@main", SNAPSHOT);
    check_location("owner/model-1.5@pr/1", SNAPSHOT);
    check_location("owner/model-1.5@" COMMIT, SNAPSHOT);
}

TEST(a_name_that_is_not_cached_says_how_to_get_it) {
    char *path = NULL;
    CHECK_FAILS(ramet_model_locate("owner/other", &path, &err), RAMET_ERR_NOT_FOUND, "ramet pull");
    CHECK_FAILS(ramet_model_locate("owner/model-1.5@v2", &path, &err), RAMET_ERR_NOT_FOUND, "ramet pull");
    CHECK_FAILS(ramet_model_locate("owner/model-1.5@deleted", &path, &err), RAMET_ERR_NOT_FOUND, "ramet pull");
    assert_null(path);
}

TEST(neither_a_name_nor_a_ref_leads_out_of_the_cache) {
    static const char *const wrong[] = {"",      "model", "./model", "a/..",
                                        "a/b/c", "a/b@",  "a--b/c",  "owner/model-1.5@../refs/main"};
    char *path = NULL;
    for (size_t i = 0; i < RMT_COUNT(wrong); i++)
        CHECK_FAILS(ramet_model_locate(wrong[i], &path, &err), RAMET_ERR_NOT_FOUND, "not a name");
    CHECK_FAILS(ramet_model_locate("owner/model-1.5@damaged", &path, &err), RAMET_ERR_FORMAT, "refs/damaged");
}

TEST(a_failed_allocation_is_reported_as_one) {
    for (long n = 0;; n++) {
        char *path = NULL;
        test_fail_allocation(n);
        ramet_status status = ramet_model_locate("owner/model-1.5", &path, &err);
        ramet_free(path);
        if (!test_allocation_failed()) break;
        CHECK(status == RAMET_ERR_MEMORY && !path, "allocation %ld: %s", n, err.message);
    }
}

TEST(the_most_specific_variable_names_the_cache) {
    unsetenv("HF_HUB_CACHE");
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HUGGINGFACE_HUB_CACHE");
    unsetenv("HOME");
    setenv("HF_HOME", "", 1);
    char *path = NULL;
    CHECK_FAILS(ramet_hub_folder(&path, &err), RAMET_ERR_NOT_FOUND, "HF_HOME");
    setenv("HOME", "/h", 1);
    check_cache_folder("/h/.cache/huggingface/hub");
    setenv("XDG_CACHE_HOME", "/x", 1);
    check_cache_folder("/x/huggingface/hub");
    setenv("HF_HOME", "~/hf", 1);
    check_cache_folder("/h/hf/hub");
    setenv("HUGGINGFACE_HUB_CACHE", "/older", 1);
    check_cache_folder("/older");
    setenv("HF_HUB_CACHE", "my caché", 1);
    check_cache_folder("my caché");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_that_exists_stands_for_itself),
        cmocka_unit_test(a_name_leads_to_its_snapshot),
        cmocka_unit_test(a_name_that_is_not_cached_says_how_to_get_it),
        cmocka_unit_test(neither_a_name_nor_a_ref_leads_out_of_the_cache),
        cmocka_unit_test(a_failed_allocation_is_reported_as_one),
        cmocka_unit_test(the_most_specific_variable_names_the_cache),
    };
    return cmocka_run_group_tests(tests, make_cache, remove_cache);
}
