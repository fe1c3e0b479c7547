#include "environment.h"

#include "files.h"

#include <stdlib.h>
#include <strings.h>

static bool is_on(const char *name) {
    static const char *const yes[] = {"1", "on", "yes", "true"};
    for (size_t i = 0; variable(name) && i < COUNT(yes); i++)
        if (strcasecmp(variable(name), yes[i]) == 0) return true;
    return false;
}

bool hub_is_offline(void) { return is_on(variable("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE"); }

bool hub_avoids_links(void) { return is_on("HF_HUB_DISABLE_SYMLINKS"); }

char *hub_endpoint(void) {
    char *endpoint = format("%s", variable("HF_ENDPOINT") ? variable("HF_ENDPOINT") : "https://huggingface.co");
    while (ends_with(endpoint, "/")) endpoint[strlen(endpoint) - 1] = '\0';
    return endpoint;
}

/* Where `hf auth login` keeps the token. It expands a tilde that no shell has. */
static char *token_path(void) {
    static const char *const places[][2] = {
        {"HF_TOKEN_PATH", ""}, {"HF_HOME", "/token"}, {"XDG_CACHE_HOME", "/huggingface/token"}};
    const char *home = variable("HOME") ? variable("HOME") : "";
    for (size_t i = 0; i < COUNT(places); i++) {
        const char *root = variable(places[i][0]);
        bool tilde = root && starts_with(root, "~/");
        if (root) return format("%s%s%s", tilde ? home : "", root + tilde, places[i][1]);
    }
    return format("%s/.cache/huggingface/token", home);
}

static char *first_word(const char *text) {
    static const char spaces[] = " \t\r\n";
    const char *word = text ? text + strspn(text, spaces) : "";
    return *word ? format("%.*s", (int)strcspn(word, spaces), word) : NULL;
}

char *hub_token(void) {
    if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return NULL;
    char *token = first_word(variable(variable("HF_TOKEN") ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN"));
    if (token) return token;
    SCOPED(heap) char *path = token_path();
    SCOPED(text) text_buffer text = {0};
    return text_read(path, &text, &(ramet_error){""}) == RAMET_OK ? first_word(text.bytes) : NULL;
}
