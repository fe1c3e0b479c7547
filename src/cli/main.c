/* The `ramet` program: picks the command, and turns its outcome into a message and an exit status. */
#include "arguments.h"
#include "completion.h"
#include "interrupt.h"
#include "manual.h"
#include "output.h"
#include "suggest.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_WRONG_CALL = 2, EXIT_INTERRUPTED = 128 + SIGINT };

static const command commands[] = {
    {"run", " MODEL [PROMPT]", 1, 2,
     FLAGS_COMMON | FLAGS_RUN | FLAGS_ANSWER | FLAGS_SAMPLING | FLAGS_LOADING | FLAGS_ENGINE, command_run,
     "answer a prompt, or chat on a terminal",
     "Answers PROMPT, or else piped input. With neither it chats on the terminal,\n"
     "where Ctrl-C stops an answer and /help lists the commands."},
    {"embed", " MODEL [TEXT...]", 1, SIZE_MAX, FLAGS_COMMON | FLAGS_EMBED | FLAGS_LOADING, command_embed,
     "turn texts into vectors",
     "Prints a vector for each TEXT, or else for each line of piped input. The model is\n"
     "an encoder, such as sentence-transformers/all-MiniLM-L6-v2."},
    {"tokenize", " MODEL [TEXT]", 1, 2, FLAGS_COMMON | FLAGS_TOKENIZE, command_tokenize,
     "turn text or a chat into token ids",
     "Prints the token ids of TEXT, or else of piped input. It needs no weights."},
    {"score", " MODEL FILE", 2, 2, FLAGS_COMMON | FLAGS_SCORE | FLAGS_LOADING | FLAGS_ENGINE, command_score,
     "measure the perplexity of a text",
     "Prints the perplexity of the text in FILE (- for piped input), over every token\n"
     "but the first. The text must fit in the context."},
    {"bench", " MODEL", 1, 1, FLAGS_COMMON | FLAGS_BENCH | FLAGS_LOADING | FLAGS_ENGINE, command_bench,
     "measure speed and memory",
     "Times prefill and greedy decode on random tokens, after a short warm-up and with\n"
     "no prefix reuse. Also reports the time to load and the peak resident memory."},
    {"serve", " MODEL...", 1, SIZE_MAX, FLAGS_COMMON | FLAGS_SERVE | FLAGS_LOADING | FLAGS_ENGINE, command_serve,
     "serve models over HTTP",
     "Answers OpenAI's and Anthropic's clients, keeps sessions that branch, and has a\n"
     "chat page at /. It prints its address when it is ready. SIGTERM drains it."},
    {"pull", " MODEL", 1, 1, FLAGS_COMMON | FLAGS_PULL, command_pull, "download a model, or bring it up to date",
     "Downloads the files that a model needs into the Hugging Face cache, at the hub's\n"
     "newest revision, and checks those that are there. Prints the model's path.\n"
     "Honours HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE."},
    {"list", "", 0, 0, FLAGS_COMMON, command_list, "list the models on disk",
     "Lists the models in the Hugging Face cache, whichever tool put them there."},
    {"cache", "", 0, 0, FLAGS_COMMON | FLAGS_CACHE, command_cache, "list or clear the cache of packed weights",
     "Lists the packed weights that are kept to make a model's next start quick, the\n"
     "most recently used first. Honours RAMET_WEIGHT_CACHE and XDG_CACHE_HOME."},
    {"show", " MODEL", 1, 1, FLAGS_COMMON | FLAGS_LOADING | FLAGS_ENGINE, command_show,
     "say what a model is and how it will run",
     "Loads a model as 'run' would with the same flags, and prints what it is, how it\n"
     "runs and its generation defaults."},
};

static void print_overview(FILE *stream) {
    fputs("Ramet runs generative models.\n\nUsage: ramet COMMAND [ARGUMENTS] [FLAGS]\n\n", stream);
    for (size_t i = 0; i < COUNT(commands); i++) fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'ramet COMMAND --help' says more, and 'ramet --version' prints the version. Try:\n\n"
          "  ramet run HuggingFaceTB/SmolLM2-360M-Instruct --weights q8\n",
          stream);
}

static ramet_status run_command(const char *name, char *const *words, ramet_error *err) {
    suggestion guess = {.typed = name};
    for (const command *chosen = commands; chosen < commands + COUNT(commands); chosen++) {
        suggestion_offer(&guess, chosen->name);
        if (strcmp(chosen->name, name) != 0) continue;
        SCOPED(line) command_line line;
        TRY(arguments_parse(chosen, words, &line, err));
        if (!line.help) return chosen->run(&line, err);
        manual_print_help(chosen);
        return RAMET_OK;
    }
    return suggestion_fail(&guess, "command", "ramet --help", err);
}

static ramet_status dispatch(char *const *words, ramet_error *err) {
    bool wants_help = strcmp(*words, "help") == 0 || strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0;
    if (strcmp(*words, "--version") == 0) printf("ramet %s\n", ramet_version());
    else if (strcmp(*words, "--manual") == 0) manual_print(commands, COUNT(commands));
    else if (strcmp(*words, "--completion") == 0) TRY(completion_print(words[1], commands, COUNT(commands), err));
    else if (!wants_help) TRY(run_command(*words, words + 1, err));
    else if (words[1]) TRY(run_command(words[1], (char *[]){"--help", NULL}, err));
    else print_overview(stdout);
    int failure = output_flush();
    return failure ? fail(err, RAMET_ERR_IO, "standard output: %s", strerror(failure)) : RAMET_OK;
}

int main(int count, char **words) {
    if (count < 2) {
        print_overview(stderr);
        return EXIT_WRONG_CALL;
    }
    setenv("ORT_DISABLE_TELEMETRY", "1", 0); /* Its API cannot stop the report that it sends while it starts. */
    interrupt_install();
    signal(SIGXFSZ, SIG_IGN); /* A limit on file size is then a failed write, which we report and clean up after. */
    ramet_error err;
    ramet_status status = dispatch(words + 1, &err);
    if (status != RAMET_OK && status != RAMET_ERR_CANCELLED) output_line(stderr, "ramet: %s", err.message);
    if (interrupted()) return EXIT_INTERRUPTED;
    if (status == RAMET_OK) return EXIT_SUCCESS;
    return status == RAMET_ERR_ARGUMENT ? EXIT_WRONG_CALL : EXIT_FAILURE;
}
