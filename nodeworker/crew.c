#include "nodeworker/crew.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"

struct member {
	struct peer *peer;
	struct map inquiries; /* by id */
};

static struct {
	const struct topic *const *topics;
	struct map members; /* by UID */
	json *evictions;    /* likewise */
} self;

void crew_start(const struct topic *const *topics)
{
	self.topics = topics;
	self.evictions = json_new_object();
}

static void inquiry_free(void *value)
{
	struct inquiry *inquiry = value;
	if (!inquiry)
		return;
	if (inquiry->topic->end)
		inquiry->topic->end(inquiry);
	json_release(&inquiry->question);
	free(inquiry->id);
	free(inquiry->said);
	free(inquiry);
}

static void member_free(struct member *member)
{
	if (member)
		map_clear(&member->inquiries, inquiry_free);
	free(member);
}

/* A successor may connect before we have noticed that its predecessor is gone. */
static struct member *member_of(const struct peer *peer)
{
	struct member *member =
		peer_role(peer) == ROLE_WORKER ? map_get(&self.members, peer_name(peer)) : NULL;
	return member && member->peer == peer ? member : NULL;
}

void crew_on_up(struct peer *peer)
{
	const char *uid = peer_name(peer);
	member_free(map_take(&self.members, uid));
	struct member *member = xcalloc(1, sizeof(*member));
	member->peer = peer;
	map_put(&self.members, uid, member);
	if (crew_is_evicting(uid))
		ipc_send(peer, MSG_EVICT, uid, json_key(self.evictions, uid));
}

void crew_on_down(struct peer *peer)
{
	if (member_of(peer))
		member_free(map_take(&self.members, peer_name(peer)));
}

void crew_on_question(struct peer *peer, const struct msg *m)
{
	struct member *member = member_of(peer);
	if (!member || !text_is_name(peer_name(peer)))
		return;
	inquiry_free(map_take(&member->inquiries, m->key));
	auto_json json *question = m->len ? msg_json(m) : NULL;
	const struct topic *const *topic = self.topics;
	while (*topic && !json_str_is(question, "about", (*topic)->about))
		topic++;
	if (!*topic)
		return;
	struct inquiry *inquiry = xcalloc(1, sizeof(*inquiry));
	*inquiry = (struct inquiry){ .uid = peer_name(peer),
				     .question = TAKE(question),
				     .topic = *topic,
				     .peer = peer,
				     .id = xstrdup(m->key) };
	map_put(&member->inquiries, inquiry->id, inquiry);
	inquiry->topic->begin(inquiry);
}

void crew_tell_all(enum msg_type type, json *body)
{
	map_each(&self.members, struct member, member)
		ipc_send(member->peer, type, "", body);
}

bool crew_has(const char *uid)
{
	return map_get(&self.members, uid);
}

void inquiry_respond(struct inquiry *inquiry, json *response)
{
	auto_json json *body = response ? json_object_get(response) : json_new_object();
	if (!text_equal(json_text(body), inquiry->said))
		ipc_send(inquiry->peer, MSG_RESPONSE, inquiry->id, body);
	str_set(&inquiry->said, json_text(body));
}

void inquiry_report(struct inquiry *inquiry, const char *error)
{
	auto_json json *response = json_new_object();
	json_put_str(response, "error", error);
	inquiry_respond(inquiry, response);
}

void crew_evict(const char *uid, const char *reason, const char *message, int64_t grace_s)
{
	json *order = json_put(self.evictions, uid, json_new_object());
	json_put_str(order, "reason", reason);
	json_put_str(order, "message", message);
	if (grace_s >= 0)
		json_put_int(order, "graceSeconds", grace_s);
	const struct member *member = map_get(&self.members, uid);
	if (member)
		ipc_send(member->peer, MSG_EVICT, uid, order);
}

bool crew_is_evicting(const char *uid)
{
	return json_key(self.evictions, uid);
}

void crew_pardon(bool (*has_ended)(const char *uid))
{
	json_each_key(self.evictions, order)
		if (has_ended(order.key))
			json_object_object_del(self.evictions, order.key);
}
