#include "podworker/provider/oci/launcher/excerpt.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mount.h"
#include "base/text.h"

#define OWN_NAMESPACE "/proc/self/ns/mnt"

static const char *const kernel_trees[] = { "/proc", "/sys", "/dev", NULL };
/* For the runtime's libraries, its copy of itself, and its way to systemd. */
static const char *const usual_places[] = { "/usr/lib",     "/lib",      "/etc", "/tmp",
					    "/run/systemd", "/run/dbus", NULL };

struct place {
	char *path; /* without links */
	bool is_whole;
	int copy; /* of what is mounted there, or -1 */
};

struct sight {
	const char *path;
	struct stat st;
};

struct excerpt {
	struct place *places;
	struct sight *sights; /* what must look the same inside */
	size_t place_count, sight_count;
};

static void add_place(struct excerpt *x, const char *path, size_t len, bool is_whole)
{
	x->places = xrealloc(x->places, x->place_count + 1, sizeof(*x->places));
	x->places[x->place_count++] = (struct place){ xstrndup(path, len), is_whole, -1 };
}

static void want(struct excerpt *x, const char *path, bool is_whole)
{
	auto_free char *real = realpath(path, NULL);
	struct stat st;
	if (!real || stat(real, &st) < 0)
		return;
	x->sights = xrealloc(x->sights, x->sight_count + 1, sizeof(*x->sights));
	x->sights[x->sight_count++] = (struct sight){ path, st };
	for (const char *slash = real; (slash = strchr(slash + 1, '/'));)
		add_place(x, real, (size_t)(slash - real), false);
	add_place(x, real, strlen(real), is_whole);
}

/* A directory comes before what is in it, and the whole of one before less. */
static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	int order = strcmp(a->path, b->path);
	return order ? order : b->is_whole - a->is_whole;
}

static bool copy_mounts(struct excerpt *x)
{
	qsort(x->places, x->place_count, sizeof(*x->places), compare_places);
	for (size_t i = 0; i < x->place_count; i++) {
		struct place *place = &x->places[i];
		bool is_repeated = i && text_equal(place->path, place[-1].path);
		if (!is_repeated && (!i || place->is_whole || mount_is_point(place->path)) &&
		    (place->copy = mount_copy(place->path, place->is_whole)) < 0)
			return false;
	}
	return true;
}

/* Leaves the process anywhere. Returns the namespace, or -1. */
static int make_empty_namespace(const char *pin, int home)
{
	if (unshare(CLONE_NEWNS) < 0 || mount_attach(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return -1;
	auto_close int empty = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
	if (empty < 0 || mount_attach("empty", "/proc", "tmpfs", MS_RDONLY, NULL) < 0 || chdir("/proc") < 0 ||
	    syscall(SYS_pivot_root, ".", ".") < 0 || mount_detach(".") < 0 || setns(home, CLONE_NEWNS) < 0)
		return -1;
	/* The kernel pins a mount namespace only where that cannot propagate. */
	auto_free char *source = xasprintf("/proc/self/fd/%d", empty);
	auto_close int file = open(pin, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file >= 0 && mount_attach(pin, pin, NULL, MS_BIND, NULL) == 0 &&
	    mount_attach(NULL, pin, NULL, MS_PRIVATE, NULL) == 0)
		mount_attach(source, pin, NULL, MS_BIND, NULL);
	return TAKE_FD(empty);
}

static bool enter_empty_namespace(const char *pin, int home)
{
	auto_close int pinned = open(pin, O_RDONLY | O_CLOEXEC);
	if (setns(pinned, CLONE_NEWNS) == 0)
		return true;
	auto_close int made = make_empty_namespace(pin, home);
	return setns(made, CLONE_NEWNS) == 0;
}

static bool furnish(const struct excerpt *x)
{
	int root = x->places[0].copy;
	if (mount_place(root, "/") < 0 || fchdir(root) < 0 || chroot(".") < 0)
		return false;
	for (size_t i = 1; i < x->place_count; i++)
		if (x->places[i].copy >= 0 && mount_place(x->places[i].copy, x->places[i].path) < 0)
			return false;
	for (size_t i = 0; i < x->sight_count; i++) {
		const struct sight *sight = &x->sights[i];
		struct stat st;
		if (stat(sight->path, &st) < 0 || st.st_dev != sight->st.st_dev ||
		    st.st_ino != sight->st.st_ino)
			return false;
	}
	return true;
}

static void excerpt_free(struct excerpt *x)
{
	for (size_t i = 0; i < x->place_count; i++) {
		close_if_open(&x->places[i].copy);
		free(x->places[i].path);
	}
	free(x->places);
	free(x->sights);
}

enum excerpt_outcome excerpt_enter(const char *pin, const char *const *directories, const char *program)
{
	auto_close int home = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
	auto_close int home_root = open("/", O_PATH | O_CLOEXEC);
	auto_close int home_dir = open(".", O_PATH | O_CLOEXEC);
	auto_free char *dir = getcwd(NULL, 0);
	if (home < 0 || home_root < 0 || home_dir < 0 || !dir)
		return EXCERPT_DECLINED;

	__attribute__((cleanup(excerpt_free))) struct excerpt x = { 0 };
	add_place(&x, "/", 1, false);
	want(&x, dir, false);
	want(&x, program, false);
	for (const char *const *path = usual_places; *path; path++)
		want(&x, *path, false);
	for (const char *const *path = kernel_trees; *path; path++)
		want(&x, *path, true);
	for (; *directories; directories++)
		want(&x, *directories, true);
	if (!copy_mounts(&x))
		return EXCERPT_DECLINED;
	if (enter_empty_namespace(pin, home) && unshare(CLONE_NEWNS) == 0 && furnish(&x) && chdir(dir) == 0)
		return EXCERPT_ENTERED;
	bool is_back = setns(home, CLONE_NEWNS) == 0 && fchdir(home_root) == 0 && chroot(".") == 0 &&
		       fchdir(home_dir) == 0;
	return is_back ? EXCERPT_DECLINED : EXCERPT_ASTRAY;
}
