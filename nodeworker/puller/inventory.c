#include "nodeworker/puller/inventory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "nodeworker/image/holds.h"
#include "nodeworker/image/reference.h"
#include "podvisor/clock.h"

#define PREFIX_MIN 12

struct inventory_image *inventory_get(const struct inventory *inventory, const char *digest)
{
	inventory_each(inventory, image)
		if (text_equal(image->digest.text, digest))
			return image;
	return NULL;
}

/* The digest must be valid. */
static struct inventory_image *entry_for(struct inventory *inventory, const char *digest)
{
	struct inventory_image *image = inventory_get(inventory, digest);
	if (image)
		return image;
	inventory->images = xrealloc(inventory->images, ++inventory->count, sizeof(*image));
	image = &inventory->images[inventory->count - 1];
	*image = (struct inventory_image){ .names = json_new_object(), .pods = json_new_object() };
	digest_parse(digest, &image->digest);
	return image;
}

static void add_record(struct inventory *inventory, const struct store *store, const char *file, json *record)
{
	auto_free char *digest = xasprintf("sha%zu:%s", 4 * strlen(file), file);
	struct stat st;
	if (!digest_is_valid(digest) || fstatat(store->records, file, &st, 0) < 0)
		return;
	struct inventory_image *image = entry_for(inventory, digest);
	image->is_whole = store_is_whole(store, record);
	image->size = json_int(record, "size", 0);
	image->used_ns = st.st_mtim.tv_sec * NS_PER_SECOND + st.st_mtim.tv_nsec;
	json_replace(&image->layers, json_object_get(json_key(record, "layers")));
}

static void add_reference(struct inventory *inventory, const struct store *store, const char *file,
			  json *reference)
{
	(void)store;
	const char *name = json_str(reference, "name"), *digest = json_str(reference, "digest");
	if (!name || !digest_is_valid(digest))
		return;
	struct inventory_image *image = entry_for(inventory, digest);
	json_put_str(image->names, name, file);
	image->is_imported |= json_flag(reference, "imported", false);
}

typedef void adder(struct inventory *inventory, const struct store *store, const char *file, json *content);

static int add_all(struct inventory *inventory, const struct store *store, int dirfd, adder *add,
		   struct err *e)
{
	auto_dir DIR *dir = file_list(dirfd, ".");
	if (!dir)
		return err_set(e, -errno, "read %s", store->path);
	for (const char *file; (file = file_next_name(dir));) {
		auto_json json *content = NULL;
		int r = json_load(dirfd, file, &content, e);
		if (r < 0 && r != -ENOENT && r != -EINVAL)
			return err_wrap(e, r, "%s", store->path);
		add(inventory, store, file, content);
	}
	return 0;
}

static void add_pods(struct inventory_image *image, json *pods)
{
	json_each_key(pods, pod)
		json_share(image->pods, pod.key, pod.value);
}

static void add_holds(struct inventory *inventory, json *holds)
{
	json_each_key(json_key(holds, "digests"), held) {
		struct inventory_image *image = entry_for(inventory, held.key);
		image->was_handed = true;
		add_pods(image, held.value);
	}
	inventory_each(inventory, image)
		json_each_key(image->names, name)
			add_pods(image, json_key(json_key(holds, "names"), name.key));
}

static int compare_use(const void *left, const void *right)
{
	const struct inventory_image *a = left, *b = right;
	return (a->used_ns > b->used_ns) - (a->used_ns < b->used_ns);
}

int inventory_read(const struct store *store, struct inventory *out, struct err *e)
{
	auto_inventory struct inventory inventory = { 0 };
	auto_json json *holds = NULL;
	/* The holds come first, so that an image which is added and handed out meanwhile has its record. */
	int r = holds_read(&holds, e);
	r = r < 0 ? r : add_all(&inventory, store, store->references, add_reference, e);
	r = r < 0 ? r : add_all(&inventory, store, store->records, add_record, e);
	if (r < 0)
		return r;
	add_holds(&inventory, holds);
	if (inventory.count)
		qsort(inventory.images, inventory.count, sizeof(*inventory.images), compare_use);
	*out = TAKE_LEAVING(inventory, (struct inventory){ 0 });
	return 0;
}

void inventory_free(struct inventory *inventory)
{
	inventory_each(inventory, image) {
		json_release(&image->layers);
		json_release(&image->names);
		json_release(&image->pods);
	}
	free(TAKE(inventory->images));
	inventory->count = 0;
}

static bool starts_digest(const char *text, const char *digest)
{
	size_t len = strlen(text);
	return (len >= PREFIX_MIN && text_starts(digest_hex(digest), text)) ||
	       (len >= strlen("sha256:") + PREFIX_MIN && text_starts(digest, text));
}

int inventory_search(const struct inventory *inventory, const char *text, struct inventory_image **out,
		     struct err *e)
{
	struct reference ref;
	auto_free char *name = reference_parse(text, &ref, e) == 0 ? reference_text(&ref) : NULL;
	struct inventory_image *found = NULL;
	size_t count = 0;
	inventory_each(inventory, image) {
		if (name && json_key(image->names, name)) {
			*out = image;
			return 0;
		}
		if (starts_digest(text, image->digest.text)) {
			found = image;
			count++;
		}
	}
	if (count != 1)
		return count ? err_msg(e, -EINVAL, "%zu images have a digest that starts with %s", count,
				       text)
			     : err_msg(e, -ENOENT, "there is no image \"%.600s\"", text);
	*out = found;
	return 0;
}

static int compare_names(const void *left, const void *right)
{
	const char *a = json_str_or(*(json *const *)left, "", ""),
		   *b = json_str_or(*(json *const *)right, "", "");
	int order = !strchr(b, '@') - !strchr(a, '@');
	return order ? order : strcmp(a, b);
}

void inventory_sort_names(json *names)
{
	json_object_array_sort(names, compare_names);
}

static int compare_images(const void *left, const void *right)
{
	json *a = json_item(json_key(*(json *const *)left, "names"), 0);
	json *b = json_item(json_key(*(json *const *)right, "names"), 0);
	return a && b ? compare_names(&a, &b) : !a - !b;
}

static json *describe(const struct inventory_image *image)
{
	json *item = json_new_object();
	json_put_str(item, "digest", image->digest.text);
	json *names = json_put_array(item, "names");
	json_each_key(image->names, name)
		json_push_str(names, name.key);
	inventory_sort_names(names);
	json_put_int(item, "sizeBytes", image->size);
	int64_t now_s = clock_wall_s(), used_s = image->used_ns / NS_PER_SECOND;
	if (json_count(image->pods) || used_s > now_s)
		used_s = now_s;
	json_put_time(item, "lastUsed", used_s);
	json_put_int(item, "unusedSeconds", now_s - used_s);
	json_put_bool(item, "imported", image->is_imported);
	json *pods = json_put_array(item, "pods");
	json_each_key(image->pods, pod)
		json_push(pods, json_object_get(pod.value));
	json_object_array_sort(pods, compare_names);
	return item;
}

json *inventory_list(const struct inventory *inventory)
{
	json *list = json_new_array();
	inventory_each(inventory, image)
		if (image->is_whole)
			json_push(list, describe(image));
	json_object_array_sort(list, compare_images);
	return list;
}
