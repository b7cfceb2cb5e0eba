#include "podworker/choice.h"

#include <stdlib.h>

#include "base/text.h"
#include "podvisor/feed.h"
#include "podvisor/operator.h"
#include "podworker/node.h"
#include "podworker/provider/builtin.h"
#include "podworker/provider/load.h"
#include "proto/providers.h"
#include "proto/settings.h"
#include "proto/static_pods.h"

#define CHOICE_VERSION 1
#define MARK "choosesProvider"
#define RETRY_MS SECONDS(2)

static struct {
	bool is_read;
	bool is_by_class; /* so that no file means no choice yet, and not the default */
	bool is_made, is_loaded;
	json *saved;
	char *name;
	struct provider provider;
	struct err trouble;
	int64_t retry_at_ms;
	struct feed *class;
	json *pod;
} self;

static char *file_path(void)
{
	return xasprintf("%s/provider.json", op_state_dir());
}

static int refuse_sandbox(const struct provider_sandbox *sandbox, struct err *e)
{
	(void)sandbox;
	return err_msg(e, -ENOEXEC, "%s", self.trouble.text);
}

static int refuse_launch(const struct provider_launch *launch, struct err *e)
{
	(void)launch;
	return refuse_sandbox(NULL, e);
}

static void stand_in(void)
{
	const struct provider *base = builtin_provider(json_str(self.saved, "base"));
	self.provider = *(base ? base : builtin_provider(PROVIDERS_DEFAULT));
	if (!base)
		self.provider = (struct provider){ .sandbox_down = self.provider.sandbox_down,
						   .remove = self.provider.remove };
	self.provider.name = self.name;
	self.provider.flags = (unsigned)json_int(self.saved, "flags", PROVIDER_POD_NETWORK);
	self.provider.sandbox_up = refuse_sandbox;
	self.provider.prepare = refuse_launch;
	self.retry_at_ms = clock_ms() + RETRY_MS;
}

/* The file that is enabled now goes first: it may have been moved. */
static void load(const char *entry)
{
	free(self.name);
	self.name = providers_name(entry);
	const char *enabled = providers_entry(self.name);
	self.is_made = true;
	self.is_loaded = load_provider(enabled ? enabled : entry, &self.provider, &self.trouble) == 0;
}

static void read_choice(void)
{
	auto_free char *path = file_path();
	json_release(&self.saved);
	int r = json_load(AT_FDCWD, path, &self.saved, &self.trouble);
	self.is_read = true;
	if (r == -ENOENT && !self.is_by_class) {
		load(PROVIDERS_DEFAULT);
	} else if (json_int(self.saved, "version", 0) > CHOICE_VERSION) {
		self.is_made = true;
		json_release(&self.saved);
		err_msg(&self.trouble, -EPROTO, "%s was written by a later release", path);
	} else if (json_str(self.saved, "entry")) {
		load(json_str(self.saved, "entry"));
	} else {
		*self.trouble.text = '\0';
	}
	if (!self.is_loaded)
		stand_in();
}

const struct provider *choice_provider(void)
{
	if (!self.is_read)
		read_choice();
	return &self.provider;
}

const char *choice_volume_root(void)
{
	choice_provider();
	return json_str(self.saved, "volumeRoot");
}

pid_t choice_exec(const struct provider_exec *exec, struct err *e)
{
	if (choice_provider()->exec)
		return self.provider.exec(exec, e);
	return self.is_loaded
		       ? err_msg(e, -ENOTSUP, "the provider %s runs no further commands", self.name)
		       : err_msg(e, -ENOEXEC, "the pod's provider is not at hand: %s", self.trouble.text);
}

/* In a record without the mark, the class "oci" is the provider of that name, whatever its handler. */
void choice_begin(json *record)
{
	const char *class = json_str_or(op_manifest(), "spec.runtimeClassName", NULL);
	self.is_by_class =
		class && !(record && !json_key(record, MARK) && text_equal(class, PROVIDERS_DEFAULT));
	read_choice();
}

void choice_mark(json *record)
{
	if (self.is_by_class)
		json_put_bool(record, MARK, true);
}

static void on_class_changed(void *arg, const struct feed_object *object)
{
	(void)object;
	op_wake(arg);
}

/* To free; NULL while it is not known. */
static char *find_handler(struct err *e)
{
	static const struct feed_handlers handlers = { .changed = on_class_changed, .state = op_wake };
	const char *name = json_str_or(op_manifest(), "spec.runtimeClassName", PROVIDERS_DEFAULT);
	if (settings_standalone() || static_is_uid(op_uid()) || !self.is_by_class)
		return xstrdup(name);
	if (!self.class) {
		auto_free char *query =
			feed_query("/apis/node.k8s.io/v1/runtimeclasses", "metadata.name", name);
		self.class = feed_open(query, &handlers, NULL);
	}
	auto_json json *class = feed_parse(feed_next(self.class, &(struct feed_cursor){ 0 }));
	if (json_str(class, "handler"))
		return xstrdup(json_str(class, "handler"));
	if (feed_is_synced(self.class))
		err_msg(e, -ENOENT, "runtimeclass.node.k8s.io \"%s\" not found", name);
	else if (feed_error(self.class))
		err_msg(e, -EIO, "cannot read the RuntimeClass \"%s\": %s", name, feed_error(self.class));
	return NULL;
}

/* The first words are containerd's, which people search for. */
static int refuse_handler(const char *handler, struct err *e)
{
	return err_msg(e, -ENOENT,
		       "no runtime for \"%.253s\" is configured: the node's --providers does not list it",
		       handler);
}

static int save_choice(const char *entry, const struct provider *provider, struct err *e)
{
	auto_free char *path = file_path();
	auto_free char *root = provider->volume_root ? provider->volume_root(settings.root_dir) : NULL;
	if (root && *root != '/')
		return err_msg(e, -EINVAL, "the provider %s gives a volume root that is not absolute", entry);
	auto_json json *choice = json_new_object();
	json_put_int(choice, "version", CHOICE_VERSION);
	json_put_str(choice, "entry", entry);
	json_put_str(choice, "base", provider->base);
	json_put_int(choice, "flags", provider->flags);
	json_put_str(choice, "volumeRoot", root);
	int r = file_make_dirs(AT_FDCWD, op_state_dir(), 0700, e);
	return r < 0 ? r
		     : json_save(AT_FDCWD, path, choice, op_should_sync() ? FILE_DURABLE : FILE_ATOMIC, e);
}

/* False with no text while the nodeworker has not told. */
static bool is_set_up(const char *name, struct err *e)
{
	if (text_equal(name, PROVIDERS_DEFAULT))
		return true;
	json *outcome = json_key(json_key(node_info(), "providers"), name);
	err_msg(e, -EAGAIN, "%s", json_str_or(outcome, "error", ""));
	return outcome && !*e->text;
}

/* What has not been set up is not loaded: it may be what crashes, and the pod must stay deletable. */
static void choose(void)
{
	struct err *e = &self.trouble;
	struct provider provider;
	auto_free char *handler = find_handler(e);
	if (!handler)
		return;
	const char *entry = providers_entry(providers_of_handler(handler));
	if (!entry) {
		refuse_handler(handler, e);
	} else if (!is_set_up(providers_of_handler(handler), e)) {
		return;
	} else if (load_provider(entry, &provider, e) < 0 || save_choice(entry, &provider, e) < 0) {
		op_wake_at(clock_ms() + RETRY_MS);
	} else {
		if (self.class)
			feed_close(TAKE(self.class));
		read_choice();
	}
}

void choice_step(void)
{
	if (self.is_made && !self.is_loaded && clock_ms() >= self.retry_at_ms)
		read_choice();
	if (!self.is_made)
		choose();
	if (self.is_made && !self.is_loaded)
		op_wake_at(self.retry_at_ms);
}

bool choice_is_loaded(void)
{
	return self.is_loaded;
}

const char *choice_obstacle(void)
{
	if (self.is_loaded && providers_entry(self.name))
		return NULL;
	if (self.is_loaded)
		refuse_handler(self.name, &self.trouble);
	return self.trouble.text;
}

const char *choice_sandbox_obstacle(void)
{
	return choice_obstacle() || !is_set_up(self.name, &self.trouble) ? self.trouble.text : NULL;
}

bool choice_has_host_network(void)
{
	return json_flag(op_manifest(), "spec.hostNetwork", false) ||
	       !(choice_provider()->flags & PROVIDER_POD_NETWORK);
}

static json *shallow_copy(json *object)
{
	json *copy = json_new_object();
	json_each_key(object, member)
		json_share(copy, member.key, member.value);
	return copy;
}

json *choice_as_seen(json *pod)
{
	if (choice_provider()->flags & PROVIDER_POD_NETWORK)
		return pod;
	json *seen = shallow_copy(pod);
	json_put_bool(json_put(seen, "spec", shallow_copy(json_key(pod, "spec"))), "hostNetwork", true);
	json_replace(&self.pod, seen);
	return seen;
}

json *choice_pod(void)
{
	return choice_as_seen(op_manifest());
}

void choice_end(void)
{
	if (self.class)
		feed_close(TAKE(self.class));
	json_release(&self.pod);
}
