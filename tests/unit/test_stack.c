/*
 * Random layers, unpacked apart and mounted by the kernel, against a model that
 * applies each over the last as the OCI image specification describes.
 */
#include "nodeworker/puller/stack.h"

#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/unit/scratch.h"
#include "tests/unit/tarball.h"

/* A binary tree, three deep: node 1 is the root, and node n holds 2n as "a" and 2n + 1 as "b". */
#define ROOT 1
#define NODES 16
#define STEPS 6
#define LAYERS 5

enum action { ADD_FILE, ADD_DIRECTORY, WHITEOUT, OPAQUE };

struct step {
	enum action action;
	size_t node;
	int64_t uid;
};

struct recipe {
	struct step steps[STEPS];
	size_t count;
};

struct node {
	mode_t type; /* 0: absent */
	int64_t uid;
};

static char *path_of(size_t node)
{
	if (node == ROOT)
		return xstrdup(".");
	auto_free char *parent = path_of(node / 2);
	return xasprintf("%s/%c", parent, "ab"[node % 2]);
}

static void put(struct node *tree, size_t node, struct node content)
{
	if (node >= NODES)
		return;
	tree[node] = content;
	if (content.type == S_IFDIR)
		return;
	put(tree, 2 * node, (struct node){ 0 });
	put(tree, 2 * node + 1, (struct node){ 0 });
}

static size_t directory_of(struct step step)
{
	return step.action == OPAQUE ? step.node : step.node / 2;
}

static void add(struct node *tree, struct step step)
{
	for (size_t up = directory_of(step); up > ROOT; up /= 2)
		if (tree[up].type != S_IFDIR)
			tree[up] = (struct node){ .type = S_IFDIR };
	if (step.action == ADD_FILE || step.action == ADD_DIRECTORY)
		put(tree, step.node, (struct node){ step.action == ADD_FILE ? S_IFREG : S_IFDIR, step.uid });
}

static void apply(struct node *tree, const struct recipe *recipe)
{
	for (const struct step *step = recipe->steps; step < recipe->steps + recipe->count; step++) {
		if (step->action == WHITEOUT)
			put(tree, step->node, (struct node){ 0 });
		for (size_t side = 0; step->action == OPAQUE && side < 2; side++)
			put(tree, 2 * step->node + side, (struct node){ 0 });
	}
	for (size_t i = 0; i < recipe->count; i++)
		add(tree, recipe->steps[i]);
}

/* A tar cannot put anything below a file of its own. */
static struct recipe random_recipe(void)
{
	static const enum action actions[] = { ADD_FILE,      ADD_FILE, ADD_DIRECTORY, ADD_DIRECTORY,
					       ADD_DIRECTORY, WHITEOUT, OPAQUE };
	struct recipe recipe = { .count = 0 };
	struct node alone[NODES] = { 0 };
	for (size_t left = property_below(STEPS + 1); left--;) {
		struct step step = { .action = property_pick(actions) };
		step.node = (size_t)property_range(step.action == OPAQUE ? ROOT : ROOT + 1, NODES - 1);
		step.uid = property_range(0, 9);
		size_t up = directory_of(step);
		while (up > ROOT && alone[up].type != S_IFREG)
			up /= 2;
		if (up == ROOT)
			add(alone, recipe.steps[recipe.count++] = step);
	}
	return recipe;
}

static struct tar_item item_of(struct step step)
{
	auto_free char *directory = path_of(directory_of(step));
	const char *name = step.action == OPAQUE ? ".wh..opq" : step.node % 2 ? "b" : "a";
	return (struct tar_item){ xasprintf("%s/%s%s", directory, step.action >= WHITEOUT ? ".wh." : "",
					    name),
				  step.action == ADD_DIRECTORY ? S_IFDIR : 0, 0755, .uid = step.uid };
}

static struct manifest_layer store_layer(const struct recipe *recipe)
{
	struct tar_item items[STEPS + 1] = { 0 };
	for (size_t i = 0; i < recipe->count; i++)
		items[i] = item_of(recipe->steps[i]);
	auto_buf struct buf tar = { 0 };
	tarball_write(&tar, items);
	for (size_t i = 0; i < recipe->count; i++)
		free_and_clear((void *)&items[i].path);

	struct manifest_layer layer = tarball_describe(&tar, &tar);
	auto_free char *path = xasprintf("images/layers/%s", digest_hex(layer.diff_id.text));
	struct err e;
	assert_succeeds(tarball_receive(&layer, &tar, path, &e), e);
	return layer;
}

static void mount_image(const struct manifest *manifest)
{
	struct store store;
	struct draft draft = { .store = &store, .dirfd = -1 };
	auto_json json *layers = NULL;
	struct err e;
	assert_succeeds(store_open(&store, ".", &e), e);
	assert_succeeds(stack_build(&draft, manifest, "own", &layers, &e), e);
	draft_discard(&draft);
	store_close(&store);

	auto_buf struct buf options = { 0 };
	buf_puts(&options, "upperdir=upper,workdir=work,lowerdir=");
	for (size_t i = json_count(layers); i-- > 0;)
		buf_printf(&options, "images/layers/%s%s", json_str(json_item(layers, i), ""), i ? ":" : "");
	assert_int_equal(mkdir("upper", 0755) | mkdir("work", 0755) | mkdir("root", 0755), 0);
	assert_return_code(mount("overlay", "root", "overlay", 0, options.data), errno);
}

static void compare(const struct node *tree, size_t node)
{
	auto_free char *inner = path_of(node);
	auto_free char *path = xasprintf("root/%s", inner);
	struct stat st = { 0 };
	lstat(path, &st);
	if ((st.st_mode & S_IFMT) != tree[node].type || st.st_uid != tree[node].uid)
		fail_msg("%s has mode %o and owner %u", path, st.st_mode, st.st_uid);
	auto_dir DIR *dir = opendir(path);
	for (const char *name; dir && (name = file_next_name(dir));)
		if (!file_exists(dirfd(dir), name) || (!text_equal(name, "a") && !text_equal(name, "b")))
			fail_msg("%s lists %s", path, name);
}

static void check_random_image(void)
{
	struct recipe recipes[LAYERS];
	struct manifest_layer layers[LAYERS];
	struct manifest manifest = { .layers = layers, .layer_count = property_below(LAYERS + 1) };
	struct node tree[NODES] = { [ROOT] = { .type = S_IFDIR } };
	for (size_t i = 0; i < manifest.layer_count; i++) {
		recipes[i] = i && property_chance(15) ? recipes[property_below(i)] : random_recipe();
		layers[i] = store_layer(&recipes[i]);
		apply(tree, &recipes[i]);
	}
	mount_image(&manifest);
	for (size_t node = ROOT; node < NODES; node++)
		compare(tree, node);
}

static int unmount_and_leave(void **state)
{
	while (umount2(scratch_dir(), MNT_DETACH) == 0)
		continue;
	return scratch_leave(state);
}

TEST(the_overlay_shows_what_unpacking_in_order_would)
{
	assert_return_code(unshare(CLONE_NEWNS), errno);
	assert_return_code(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), errno);
	property_rounds(400) {
		assert_return_code(mount("tmpfs", scratch_dir(), "tmpfs", 0, NULL), errno);
		assert_return_code(chdir(scratch_dir()), errno);
		check_random_image();
		assert_return_code(umount2(scratch_dir(), MNT_DETACH), errno);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(the_overlay_shows_what_unpacking_in_order_would,
						scratch_enter, unmount_and_leave),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
