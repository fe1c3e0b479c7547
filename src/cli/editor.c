#include "editor.h"

#include "interrupt.h"

#include <histedit.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* Asked to, a terminal puts a mark before and after what is pasted. */
#define PASTE_MARKS_ON "\x1B[?2004h"
#define PASTE_MARKS_OFF "\x1B[?2004l"
#define PASTE_START "\x1B[200~"
#define PASTE_END "\x1B[201~"

enum { HISTORY_SIZE = 500 };

struct line_editor {
    EditLine *line;
    History *history;
    const char *prompt; /* For the next line; NULL once the message is whole. */
    bool pasting;
};

static line_editor *editor_of(EditLine *line) {
    line_editor *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *give_prompt(EditLine *line) { return editor_of(line)->prompt; }

static unsigned char start_paste(EditLine *line, int key) {
    (void)key;
    editor_of(line)->pasting = true;
    return CC_NORM;
}

static unsigned char end_paste(EditLine *line, int key) {
    (void)key;
    editor_of(line)->pasting = false;
    return CC_NORM;
}

line_editor *editor_open(void) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* libedit decodes by the locale, and all our text is UTF-8. */
    line_editor *editor = must(calloc(1, sizeof *editor));
    editor->history = must(history_init());
    history(editor->history, &(HistEvent){0}, H_SETSIZE, HISTORY_SIZE);
    /* It draws on standard error, so that standard output holds the answers alone. */
    EditLine *line = editor->line = must(el_init("ramet", stdin, stderr, stderr));
    el_set(line, EL_CLIENTDATA, editor);
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_SIGNAL, 1);
    el_set(line, EL_PROMPT, give_prompt);
    el_set(line, EL_HIST, history, editor->history);
    /* The narrow form of this call leaks its copies of the two strings. */
    el_wset(line, EL_ADDFN, L"start-paste", L"Start of pasted text", start_paste);
    el_wset(line, EL_ADDFN, L"end-paste", L"End of pasted text", end_paste);
    el_set(line, EL_BIND, PASTE_START, "start-paste", NULL);
    el_set(line, EL_BIND, PASTE_END, "end-paste", NULL);
    el_set(line, EL_BIND, "^I", "ed-insert", NULL);
    el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_source(line, NULL);
    return editor;
}

void release_editor(line_editor **editor) {
    el_end((*editor)->line);
    history_end((*editor)->history);
    free(*editor);
}

/* Appends a line to *message, with a newline if another is to follow. False if there is no line. */
static bool read_line(line_editor *editor, char **message) {
    int count = 0;
    const char *typed = el_gets(editor->line, &count);
    if (!typed || count <= 0) return false;
    int size = (int)strcspn(typed, "\r\n");
    bool escaped = !editor->pasting && size && typed[size - 1] == '\\';
    bool continues = escaped || editor->pasting;
    SCOPED(heap) char *before = *message;
    *message = format("%s%.*s%s", before, size - escaped, typed, continues ? "\n" : "");
    editor->prompt = continues ? "... " : NULL;
    return true;
}

char *editor_read(line_editor *editor, const char *prompt) {
    char *message = format("%s", "");
    editor->prompt = prompt;
    editor->pasting = false;
    fputs(PASTE_MARKS_ON, stderr);
    while (editor->prompt && read_line(editor, &message)) {}
    fputs(PASTE_MARKS_OFF, stderr);
    if (editor->prompt) {
        fputc('\n', stderr);
        free(message);
        return interrupted() ? format("%s", "") : NULL;
    }
    if (*message) history(editor->history, &(HistEvent){0}, H_ENTER, message);
    return message;
}
