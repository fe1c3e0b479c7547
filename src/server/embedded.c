/* The static files, which are part of the program. */
#include "routes.h"

/* Declares `name` as the text of a file, with a NUL after it. */
#define EMBED(name, file)                                                                                              \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" EMBEDDED_FOLDER "/" file "\"\n.byte 0\n.popsection");        \
    extern __attribute__((visibility("hidden"))) const char(name)[]

EMBED(embedded_html, "page/index.html");
EMBED(embedded_script, "page/page.js");
EMBED(embedded_style, "page/page.css");
EMBED(embedded_openapi, "openapi.json");

static const struct {
    const char *path, *type, *text;
} files[] = {
    {"/", "text/html; charset=utf-8", embedded_html},
    {"/page.js", "text/javascript; charset=utf-8", embedded_script},
    {"/page.css", "text/css; charset=utf-8", embedded_style},
    {"/openapi.json", "application/json", embedded_openapi},
};

/* Even if a model's text got into the page as markup, it could run nothing and reach no other host. */
static const char POLICY[] = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                             "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'";

ramet_status serve_embedded_file(http_exchange *exchange, ramet_error *err) {
    for (size_t i = 0; i < COUNT(files); i++) {
        if (strcmp(files[i].path, exchange->route->path) != 0) continue;
        reply_header(exchange, "Content-Security-Policy", POLICY);
        reply_bytes(exchange, files[i].type, files[i].text, strlen(files[i].text));
        return RAMET_OK;
    }
    return fail(err, RAMET_ERR_NOT_FOUND, "%s is not among the embedded files", exchange->route->path);
}
