#include "view/page.h"

#include <glib.h>

#include "base/text.h"
#include "view/viewer_files.h"

#define POLICY                                                                                     \
    "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; "            \
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"

static const struct {
    const char *name;
    const char *text;
} files[] = {VIEWER_FILES};

/* A module in a data: URL has no folder, so the modules import each other through a map. */
static void put_module(const char *name, const char *text, FILE *stream)
{
    g_auto(GStrv) parts = g_strsplit(text, " from \"./", -1);
    g_autofree char *mapped = g_strjoinv(" from \"sonde/", parts);
    g_autofree char *encoded = g_base64_encode((const guchar *)mapped, strlen(mapped));
    fprintf(stream, "\"sonde/%s\": \"data:text/javascript;base64,%s\"", name, encoded);
}

/* In JSON a "<" occurs only inside strings. Without it, no name can end the script. */
static int put_json(const char *text, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", stream);
        else
            putc_unlocked(text[i], stream);
    }
    return 0;
}

void view_page_write(const char *title, const json_t *data, FILE *stream)
{
    g_autofree char *printable = text_printable(title);
    g_autofree char *escaped = g_markup_escape_text(printable, -1);
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta name=\"referrer\" content=\"no-referrer\">\n"
            "<link rel=\"icon\" href=\"data:,\">\n<title>%s</title>\n",
            escaped);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (g_str_has_suffix(files[i].name, ".css"))
            fprintf(stream, "<style>\n%s</style>\n", files[i].text);
    }
    fputs("<script type=\"importmap\">{\"imports\": {", stream);
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(files); i++) {
        if (g_str_has_suffix(files[i].name, ".js")) {
            fputs(count++ ? ",\n" : "\n", stream);
            put_module(files[i].name, files[i].text, stream);
        }
    }
    fputs("}}</script>\n<body>\n<noscript>This page needs JavaScript. 'sonde report' prints the "
          "same as text.</noscript>\n",
          stream);
    if (data) {
        fputs("<script type=\"application/json\" id=\"data\">", stream);
        json_dump_callback(data, put_json, stream, JSON_COMPACT | JSON_REAL_PRECISION(8));
        fputs("</script>\n", stream);
    }
    fputs("<script type=\"module\">import \"sonde/main.js\";</script>\n</body>\n</html>\n", stream);
}
