#include "cli/findings.h"

void findings_print(const GArray *findings, const Page *page)
{
    if (findings->len)
        page_heading(page, "Findings", NULL);
    for (guint i = 0; i < findings->len; i++)
        page_item(page, STYLE_ALERT, "!", "%s", g_array_index(findings, Finding, i).message);
}

json_t *findings_json(const GArray *findings)
{
    json_t *list = json_array();
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        json_array_append_new(list, json_pack("{ss so}", "kind", finding->kind, "message",
                                              json_text(finding->message)));
    }
    return list;
}
