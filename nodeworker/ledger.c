#include "nodeworker/ledger.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"
#include "nodeworker/fit.h"
#include "operator/home.h"
#include "proto/settings.h"

#define PLURAL "pods"

struct holder {
	char *uid;
	json *demand;       /* NULL once the pod has ended */
	bool is_unproven;   /* it had no record when we started, and has not asked since */
	bool is_listed;     /* in the directory that is being read */
	int64_t granted_ms; /* by this process, or 0 */
	int64_t generation; /* of what was granted */
	bool is_dismissed;  /* its doubt stands whatever the API server says */
	int64_t doubted_ms; /* since when, or 0 */
};

static struct map holders; /* by UID */

static void holder_free(void *value)
{
	struct holder *holder = value;
	json_release(&holder->demand);
	free(holder->uid);
	free(holder);
}

void ledger_forget(const char *uid)
{
	struct holder *holder = map_take(&holders, uid);
	if (holder)
		holder_free(holder);
}

static struct holder *holder_for(const char *uid)
{
	struct holder *holder = map_get(&holders, uid);
	if (!holder) {
		holder = xcalloc(1, sizeof(*holder));
		holder->uid = xstrdup(uid);
		map_put(&holders, uid, holder);
	}
	return holder;
}

void ledger_grant(const char *uid, json *pod, int64_t now_ms)
{
	ledger_forget(uid);
	struct holder *holder = holder_for(uid);
	holder->demand = fit_demand(pod);
	holder->granted_ms = now_ms;
	holder->generation = json_int(pod, "metadata.generation", 0);
}

/* The manifest has what the pod wishes for, and the record what it was allotted. */
static void impose_allotment(json *pod, json *record)
{
	static const char *const lists[] = { "spec.initContainers", "spec.containers" };
	for (size_t i = 0; i < COUNT(lists); i++) {
		json_each(json_at(pod, lists[i]), container) {
			json *saved = json_find(json_at(record, "data.containers"), "name",
						json_str(container, "name"));
			json_share(container, "resources", json_key(saved, "allotted"));
		}
	}
}

/* A spec that cannot be read leaves what is known, and so does a record that lags. */
static void read_demand(struct holder *holder, json *record)
{
	auto_json json *pod = home_load_manifest(PLURAL, holder->uid);
	impose_allotment(pod, record);
	bool lags = json_int(record, "data.allottedGeneration", INT64_MAX) < holder->generation;
	if ((json_key(pod, "spec") && !lags) || !holder->demand)
		json_replace(&holder->demand, fit_demand(pod));
}

static bool has_ended(json *record)
{
	return json_key(record, "completed") || json_str_is(record, "data.phase", "Succeeded") ||
	       json_str_is(record, "data.phase", "Failed");
}

/* A record that is damaged was written all the same, so its pod was admitted. */
static void read_pod(int pods_dir, const char *uid)
{
	auto_free char *path = xasprintf("%s/record.json", uid);
	auto_json json *record = NULL;
	if (json_load(pods_dir, path, &record, &(struct err){ "" }) == -ENOENT)
		return;
	struct holder *holder = holder_for(uid);
	if (TAKE_LEAVING(holder->is_unproven, false))
		holder->doubted_ms = 0;
	if (has_ended(record))
		json_release(&holder->demand);
	else
		read_demand(holder, record);
}

static DIR *list_pods(void)
{
	auto_free char *path = xasprintf("%s/" PLURAL, settings.state_dir);
	return opendir(path);
}

/* On a full disk, a pod may have nothing but that. */
static bool has_run_dir(const char *uid)
{
	auto_free char *path = xasprintf("%s/" PLURAL "/%s", settings.run_dir, uid);
	return file_exists(AT_FDCWD, path);
}

void ledger_read(bool thorough)
{
	auto_dir DIR *dir = list_pods();
	for (const char *uid; dir && (uid = file_next_name(dir));) {
		struct holder *holder = map_get(&holders, uid);
		if (!holder || thorough || (holder->demand && holder->doubted_ms))
			read_pod(dirfd(dir), uid);
		if ((holder = map_get(&holders, uid)))
			holder->is_listed = true;
	}
	map_each(&holders, struct holder, holder)
		if (!TAKE_LEAVING(holder->is_listed, false) && !has_run_dir(holder->uid))
			ledger_forget(holder->uid);
}

void ledger_start(int64_t now_ms)
{
	map_clear(&holders, holder_free);
	auto_dir DIR *dir = list_pods();
	for (const char *uid; dir && (uid = file_next_name(dir));) {
		read_pod(dirfd(dir), uid);
		if (map_get(&holders, uid))
			continue;
		struct holder *holder = holder_for(uid);
		holder->is_unproven = true;
		holder->doubted_ms = now_ms;
		read_demand(holder, NULL);
	}
}

void ledger_doubt(bool (*is_leaving)(const char *uid), int64_t listed_ms)
{
	map_each(&holders, struct holder, holder) {
		if (holder->is_dismissed)
			continue;
		if (!holder->is_unproven && (holder->granted_ms > listed_ms || !is_leaving(holder->uid)))
			holder->doubted_ms = 0;
		else if (!holder->doubted_ms)
			holder->doubted_ms = listed_ms;
	}
}

void ledger_expect_end(const char *uid, int64_t by_ms)
{
	struct holder *holder = map_get(&holders, uid);
	if (holder && !TAKE_LEAVING(holder->is_dismissed, true))
		holder->doubted_ms = by_ms;
}

json *ledger_demand_of(const char *uid)
{
	const struct holder *holder = map_get(&holders, uid);
	return holder ? holder->demand : NULL;
}

bool ledger_has_ended(const char *uid)
{
	return !ledger_demand_of(uid);
}

bool ledger_is_in_doubt(const char *uid)
{
	const struct holder *holder = map_get(&holders, uid);
	return holder && holder->doubted_ms;
}

json *ledger_holders(void)
{
	json *demands = json_new_object();
	map_each(&holders, struct holder, holder)
		json_share(demands, holder->uid, holder->demand);
	return demands;
}

json *ledger_demands(const char *except, bool with_doubtful, int64_t now_ms)
{
	json *demands = json_new_array();
	map_each(&holders, struct holder, holder) {
		bool counts = !holder->doubted_ms ||
			      (with_doubtful && now_ms < holder->doubted_ms + LEDGER_PATIENCE_MS);
		if (counts && holder->demand && !text_equal(holder->uid, except))
			json_push(demands, json_object_get(holder->demand));
	}
	return demands;
}
