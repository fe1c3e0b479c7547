#include "manual.h"

#include <stdio.h>

/* ---- --help ---- */

static void print_section(const char *title, unsigned groups) {
    if (groups) printf("\n%s:\n", title);
    for (const flag *option = NULL; flags_next(groups, &option);) {
        SCOPED(heap) char *usage = format("%s %s", option->name, option->value ? option->value : "");
        printf("  %-24s %s\n", usage, option->help);
    }
}

void manual_print_help(const command *chosen) {
    printf("Usage: ramet %s%s [FLAGS]\n\n%s\n", chosen->name, chosen->operands, chosen->description);
    if (chosen->most_operands) printf("\n%s\n", model_help);
    print_section("Flags", chosen->groups & ~(unsigned)FLAGS_IN_SECTIONS);
    for (size_t i = 0; i < FLAG_SECTION_COUNT; i++)
        print_section(flag_sections[i].title, chosen->groups & flag_sections[i].group);
}

/* ---- The man page ---- */

/* Text as roff shows it unchanged. A line of it may start with any character. */
static void print_text(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        switch (*text) {
        case '-': fputs("\\-", stdout); break;
        case '\\': fputs("\\e", stdout); break;
        case '\'': fputs("\\(aq", stdout); break;
        case '~': fputs("\\(ti", stdout); break;
        case '\n': fputs("\n\\&", stdout); break;
        default: putchar(*text);
        }
    }
}

static void print_line(const char *before, const char *text) {
    fputs(before, stdout);
    print_text(text);
    putchar('\n');
}

static void print_flags(unsigned groups) {
    for (const flag *option = NULL; flags_next(groups, &option);) {
        fputs(".TP\n\\fB", stdout);
        print_text(option->name);
        print_line("\\fI ", option->value ? option->value : "");
        print_line("\\fR", option->help);
    }
}

static void print_command(const command *chosen) {
    SCOPED(heap) char *usage = format("ramet %s%s", chosen->name, chosen->operands);
    print_line(".SS ", usage);
    print_line("", chosen->description);
    print_flags(chosen->groups & ~(unsigned)FLAGS_IN_SECTIONS);
}

static void print_shared_flags(const flag_section *section, const command *commands, size_t count) {
    print_line(".SS ", section->title);
    const char *before = "For";
    for (size_t i = 0; i < count; i++) {
        if (!(commands[i].groups & section->group)) continue;
        printf("%s \\fB%s\\fR", before, commands[i].name);
        before = ",";
    }
    puts(".");
    print_flags(section->group);
}

void manual_print(const command *commands, size_t count) {
    puts(".TH RAMET 1 \"\" \"Ramet " RAMET_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\nramet \\- run generative models, in conversations that go back and branch\n"
         ".SH SYNOPSIS\n.B ramet\n.I COMMAND\n.RI [ ARGUMENTS ]\n.RI [ FLAGS ]\n.br\n"
         ".B ramet \\-\\-help | \\-\\-version | \\-\\-manual | \\-\\-completion bash|zsh");
    print_line(".SH DESCRIPTION\n", model_help);
    puts(".PP\nResults go to standard output, and all else to standard error. A default stands in parentheses.\n"
         ".SH COMMANDS");
    for (size_t i = 0; i < count; i++) print_command(&commands[i]);
    puts(".SH MORE FLAGS");
    for (size_t i = 0; i < FLAG_SECTION_COUNT; i++) print_shared_flags(&flag_sections[i], commands, count);
    puts(".SH EXIT STATUS\n0 for success, 1 for a failure, 2 for a wrong call, and 130 after Ctrl\\-C.");
}
