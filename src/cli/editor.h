/* Reading messages from the terminal, with libedit's editing and history. */
#ifndef CLI_EDITOR_H
#define CLI_EDITOR_H

typedef struct line_editor line_editor;
line_editor *editor_open(void);
void release_editor(line_editor **editor);

/* One message, which you free. It has several lines if they were pasted together, or if a line ends in a backslash.
 * Ctrl-C gives an empty one, and the end of input gives NULL. */
char *editor_read(line_editor *editor, const char *prompt);

#endif
