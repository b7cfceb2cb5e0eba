#include "supervisor/ctl/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "podvisor/mem.h"

static struct termios original;
static volatile sig_atomic_t is_raw;
static struct sigaction earlier[NSIG];

bool terminal_size(struct winsize *size)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (ioctl(fd, TIOCGWINSZ, size) == 0)
			return true;
	return false;
}

void terminal_restore(void)
{
	if (is_raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &original);
	is_raw = false;
}

/* A handler and not the loop's, which does not run while a write to the terminal blocks. */
static void on_fatal_signal(int signo)
{
	terminal_restore();
	sigaction(signo, &earlier[signo], NULL);
	raise(signo);
}

static void guard_every_way_out(void)
{
	static const int fatal[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
				     SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ };
	atexit(terminal_restore);
	for (size_t i = 0; i < COUNT(fatal); i++)
		if (sigaction(fatal[i], NULL, &earlier[fatal[i]]) == 0 &&
		    earlier[fatal[i]].sa_handler != SIG_IGN)
			sigaction(fatal[i], &(struct sigaction){ .sa_handler = on_fatal_signal }, NULL);
}

void terminal_make_raw(void)
{
	static bool is_guarded;
	/* In the background this stops us, until the modes are no longer those of the shell's editor. */
	tcdrain(STDIN_FILENO);
	if (!is_raw && tcgetattr(STDIN_FILENO, &original) < 0)
		return;
	if (!TAKE_LEAVING(is_guarded, true))
		guard_every_way_out();
	struct termios raw = original;
	cfmakeraw(&raw);
	is_raw = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}
