#include "podworker/provider/oci/user.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "podworker/security.h"

#define TABLE_MAX (16 << 20)

/* Columns of /etc/passwd and /etc/group. */
enum { NAME = 0, ID = 2, PASSWD_GID = 3, GROUP_MEMBERS = 3, PASSWD_HOME = 5, COLUMNS = 7 };

struct table {
	struct buf text;
	char *rest;
	char *column[COLUMNS]; /* of the current row; NULL beyond its end */
};

/* The image may have anything at that path. Whatever is not a plain file of fair size is empty. */
static void table_open(struct table *t, int root, const char *path)
{
	*t = (struct table){ 0 };
	auto_close int found = file_open_in_root(root, path, O_PATH, 0);
	auto_free char *reopen = xasprintf("/proc/self/fd/%d", found);
	struct stat st;
	struct err e;
	if (found >= 0 && fstat(found, &st) == 0 && S_ISREG(st.st_mode) &&
	    file_read(AT_FDCWD, reopen, TABLE_MAX, &t->text, &e) == 0)
		t->rest = t->text.data;
}

static void table_close(struct table *t)
{
	buf_free(&t->text);
}

#define auto_table __attribute__((cleanup(table_close)))

/* An id that the kernel takes, or -1. The runtimes would wrap a larger number, perhaps to root. */
static int64_t id_of(const char *text)
{
	int64_t id;
	return text_to_int(text, &id) == 0 && id >= 0 && id < UINT32_MAX ? id : -1;
}

/* Move to the next row that has a valid id. */
static bool table_next(struct table *t)
{
	for (char *line; (line = strsep(&t->rest, "\n"));) {
		line[strcspn(line, "\r")] = '\0';
		for (int i = 0; i < COLUMNS; i++)
			t->column[i] = strsep(&line, ":");
		if (*t->column[NAME] != '#' && id_of(t->column[ID]) >= 0)
			return true;
	}
	return false;
}

/* Move to the row of that number, or if it is none, of that name. */
static bool table_find(struct table *t, const char *who)
{
	int64_t id = id_of(who);
	while (table_next(t))
		if (id >= 0 ? id_of(t->column[ID]) == id : text_equal(t->column[NAME], who))
			return true;
	return false;
}

static int64_t group_id(int root, const char *group)
{
	if (id_of(group) >= 0)
		return id_of(group);
	auto_table struct table groups;
	table_open(&groups, root, "/etc/group");
	return table_find(&groups, group) ? id_of(groups.column[ID]) : -1;
}

static void add_group(json *gids, int64_t gid)
{
	json_each(gids, known)
		if (json_int(known, "", -1) == gid)
			return;
	json_push(gids, json_object_new_int64(gid));
}

static void add_memberships(json *gids, int root, const char *name)
{
	auto_table struct table groups;
	table_open(&groups, root, "/etc/group");
	while (table_next(&groups) && json_count(gids) < 65536)
		for (const char *member; (member = strsep(&groups.column[GROUP_MEMBERS], ","));)
			if (text_equal(member, name))
				add_group(gids, id_of(groups.column[ID]));
}

/* The context's number as text, else the fallback. */
static char *wanted_id(json *pod, json *container, const char *field, const char *fallback,
		       size_t fallback_len)
{
	int64_t id = json_int(security_field(pod, container, field), "", -1);
	return id >= 0 ? xasprintf("%lld", (long long)id) : xstrndup(fallback, fallback_len);
}

int user_resolve(json *pod, json *container, const char *image_user, int root, json *user, char **home,
		 struct err *e)
{
	/* runAsUser replaces the image's group too. */
	const char *image = image_user && !security_field(pod, container, "runAsUser") ? image_user : "";
	size_t name_len = strcspn(image, ":");
	auto_free char *who =
		wanted_id(pod, container, "runAsUser", name_len ? image : "0", name_len ? name_len : 1);
	auto_free char *group = wanted_id(pod, container, "runAsGroup",
					  image + name_len + (image[name_len] == ':'), SIZE_MAX);

	auto_table struct table users;
	table_open(&users, root, "/etc/passwd");
	bool known = table_find(&users, who);
	int64_t uid = id_of(known ? users.column[ID] : who);
	int64_t gid = *group ? group_id(root, group) : known ? id_of(users.column[PASSWD_GID]) : 0;
	if (uid < 0)
		return err_msg(e, -ENOENT, "the image has no user \"%s\" in its /etc/passwd", who);
	if (gid < 0)
		return err_msg(e, -ENOENT, "the image has no group \"%s\" in its /etc/group", group);

	/* Whatever was checked before, the image's own files have had their say since. */
	if (uid == 0 && json_flag(security_field(pod, container, "runAsNonRoot"), "", false))
		return err_msg(e, -EPERM, "container has runAsNonRoot and user \"%s\" is root", who);

	json_put_int(user, "uid", uid);
	json_put_int(user, "gid", gid);
	json *gids = json_put_array(user, "additionalGids");
	add_group(gids, gid);
	add_group(gids, json_int(pod, "spec.securityContext.fsGroup", gid));
	json_each(json_at(pod, "spec.securityContext.supplementalGroups"), extra)
		add_group(gids, json_int(extra, "", gid));
	if (known && !json_str_is(pod, "spec.securityContext.supplementalGroupsPolicy", "Strict"))
		add_memberships(gids, root, users.column[NAME]);
	*home = xstrdup(known && users.column[PASSWD_HOME] && *users.column[PASSWD_HOME]
				? users.column[PASSWD_HOME]
				: "/");
	return 0;
}
