/* Plays each seed in a process of its own, so that all begin alike and a crash is one more violation. */
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/trace.h"
#include "seed.h"
#include "totals.h"

enum { MOST_JOBS = 256, MOST_CPU_SECONDS = 120, EXIT_USAGE = 2 };

struct job {
    pid_t pid; /* 0 while free */
    uint64_t seed;
    struct verdict verdict;
};

static bool at_scale;

static void start(struct job *job, uint64_t seed)
{
    job->seed = seed;
    job->verdict.count = 0;
    fflush(stdout);
    pid_t pid = fork();
    if (pid < 0) {
        perror("fork");
        exit(EXIT_FAILURE);
    }
    if (pid) {
        job->pid = pid;
        return;
    }
    if (!at_scale)
        setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_CPU_SECONDS, MOST_CPU_SECONDS});
    verdict = &job->verdict;
    seed_play(seed, at_scale);
    exit(EXIT_SUCCESS);
}

/* Waits for one of them, and returns it. */
static struct job *collect(struct job *jobs)
{
    int status = 0;
    pid_t pid = wait(&status);
    if (pid < 0) {
        perror("wait");
        exit(EXIT_FAILURE);
    }
    struct job *job = jobs;
    while (job->pid != pid)
        job++;
    job->pid = 0;
    verdict = &job->verdict;
    if (status && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)) {
        fprintf(stderr, "seed %" PRIu64 " crashed, leaked or ran out of CPU time\n", job->seed);
        verdict_add(VIOLATION, "crash");
    }
    totals_add(job->seed, verdict);
    return job;
}

static void play(uint64_t first, uint64_t last)
{
    size_t most = (size_t)GSI_CLAMP(sysconf(_SC_NPROCESSORS_ONLN), 1, MOST_JOBS), running = 0;
    struct job *jobs =
        mmap(NULL, most * sizeof *jobs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (jobs == MAP_FAILED) {
        perror("mmap");
        exit(EXIT_FAILURE);
    }
    for (uint64_t seed = first; seed <= last; seed++)
        start(running < most ? &jobs[running++] : collect(jobs), seed);
    while (running--)
        collect(jobs);
}

static double cpu_seconds(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static int usage(void)
{
    fputs("usage: sim [-s] [-v] SEED|FIRST-LAST\n", stderr);
    return EXIT_USAGE;
}

int main(int count, char **words)
{
    bool verbose = false;
    for (int option = 0; (option = getopt(count, words, "sv")) != -1;) {
        at_scale |= option == 's';
        verbose |= option == 'v';
        if (option == '?')
            return usage();
    }
    if (optind != count - 1)
        return usage();
    char *end = NULL;
    uint64_t first = strtoull(words[optind], &end, 10);
    bool is_range = *end == '-';
    uint64_t last = is_range ? strtoull(end + 1, &end, 10) : first;
    if (*end || end == words[optind] || last < first || last == UINT64_MAX)
        return usage();

    char home[] = "/tmp/add-gsi-sim-XXXXXX";
    if (!mkdtemp(home)) {
        perror(home);
        return EXIT_FAILURE;
    }
    process_prepare_environment(home);
    /* OpenSSL takes longer to start than a seed does to run. */
    EVP_MD_free(EVP_MD_fetch(NULL, "SHA256", NULL));
    EVP_MAC_free(EVP_MAC_fetch(NULL, "HMAC", NULL));
    trace_level = is_range ? SILENT : (verbose ? DETAIL : STORY);
    setvbuf(stdout, NULL, _IOLBF, 0); /* a crash must not take the end of the trace with it */
    play(first, last);
    rmdir(home);

    bool passed = totals_print(!is_range);
    double seconds = cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN);
    if (is_range)
        printf("\n%" PRIu64 " seeds in %.1f s of CPU time: %.0f a minute on one core\n", last - first + 1,
               seconds, (double)(last - first + 1) * 60 / seconds);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
