#include "completion.h"

#include <stdio.h>

static void print_choices(const char *choices) {
    for (; *choices; choices++) putchar(*choices == '|' ? ' ' : *choices);
}

/* ---- bash ---- */

static void print_bash_cases(const command *chosen) {
    for (const flag *option = NULL; flags_next(chosen->groups, &option);) {
        if (option->kind != CHOICE) continue;
        printf("    '%s %s '*) words='", chosen->name, option->name);
        print_choices(option->value);
        puts("' ;;");
    }
    printf("    '%s '*' -'*) words='", chosen->name);
    for (const flag *option = NULL; flags_next(chosen->groups, &option);) printf(" %s", option->name);
    puts("' ;;");
}

/* bash gives the word that is being typed as $2 and the one before as $3. Where nothing is offered it lists files. */
static void print_bash(const command *commands, size_t count) {
    puts("_ramet() {\n    local words=\n    case \"${COMP_WORDS[1]} $3 $2\" in");
    for (size_t i = 0; i < count; i++) print_bash_cases(&commands[i]);
    fputs("    esac\n    ((COMP_CWORD > 1)) || words='--help --version", stdout);
    for (size_t i = 0; i < count; i++) printf(" %s", commands[i].name);
    puts("'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\ncomplete -o default -F _ramet ramet");
}

/* ---- zsh ---- */

/* For a description inside single quotes. */
static void print_zsh_text(const char *text) {
    for (; *text; text++) {
        if (*text == '\'') fputs("'\\''", stdout);
        else printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void print_zsh_flag(const flag *option) {
    printf("        '*%s%s[", option->name, option->value ? "=" : "");
    print_zsh_text(option->help);
    putchar(']');
    if (option->value && option->kind == CHOICE) {
        fputs(":choice:(", stdout);
        print_choices(option->value);
        putchar(')');
    } else if (option->value) {
        printf(":%s:_files", option->value);
    }
    puts("' \\");
}

static void print_zsh(const command *commands, size_t count) {
    puts("#compdef ramet\n\nif ((CURRENT == 2)); then\n    local names=(");
    for (size_t i = 0; i < count; i++) {
        printf("        '%s:", commands[i].name);
        print_zsh_text(commands[i].summary);
        puts("'");
    }
    puts("    )\n    _describe command names\n    return\nfi\n\nshift words\n((CURRENT--))\ncase $words[1] in");
    for (size_t i = 0; i < count; i++) {
        printf("%s)\n    _arguments -S \\\n", commands[i].name);
        for (const flag *option = NULL; flags_next(commands[i].groups, &option);) print_zsh_flag(option);
        puts("        '*:file:_files' ;;");
    }
    puts("esac");
}

ramet_status completion_print(const char *shell, const command *commands, size_t count, ramet_error *err) {
    if (shell && strcmp(shell, "bash") == 0) print_bash(commands, count);
    else if (shell && strcmp(shell, "zsh") == 0) print_zsh(commands, count);
    else return fail(err, RAMET_ERR_ARGUMENT, "--completion takes bash or zsh");
    return RAMET_OK;
}
