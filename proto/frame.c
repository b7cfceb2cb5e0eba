#include "proto/frame.h"

#include <arpa/inet.h>
#include <string.h>

#define FLAG_WANTS_ACK 1

struct header {
	uint8_t version, type, from, flags;
	uint32_t sequence;
};

static const struct {
	const char *name;
	unsigned from, to;
	enum { EACH, FACT } kind;
} table[MSG_COUNT] = {
#define X(type, from, to, kind) { #type, from, to, kind },
	IPC_MESSAGES(X)
#undef X
};

const char *role_name(enum role role)
{
	static const char *const names[ROLE_COUNT] = {
		[ROLE_SUPERVISOR] = "supervisor", [ROLE_WATCHER] = "watcher", [ROLE_PATCHER] = "patcher",
		[ROLE_NODEWORKER] = "nodeworker", [ROLE_WORKER] = "worker",   [ROLE_CONTROL] = "podvisorctl",
		[ROLE_GATEWAY] = "gateway",       [ROLE_WEBHOOK] = "webhook",
	};
	return names[role];
}

const char *msg_name(enum msg_type type)
{
	return table[type].name;
}

bool msg_is_fact(enum msg_type type)
{
	return table[type].kind == FACT;
}

static bool key_is_valid(const char *key)
{
	for (size_t i = 0; key[i]; i++)
		if (i == IPC_KEY_MAX || key[i] < ' ' || key[i] > '~')
			return false;
	return true;
}

int frame_check(const struct msg *m, enum role to, struct err *e)
{
	if (!(table[m->type].from & 1u << m->from) || !(table[m->type].to & 1u << to))
		return err_msg(e, -EPERM, "a %s may not send %s to a %s", role_name(m->from),
			       msg_name(m->type), role_name(to));
	if (!key_is_valid(m->key))
		return err_msg(e, -EINVAL, "the key of %s is too long or not printable", msg_name(m->type));
	if (m->len > IPC_BODY_MAX)
		return err_msg(e, -EMSGSIZE, "%s of %zu bytes is over the limit of %d", msg_name(m->type),
			       m->len, IPC_BODY_MAX);
	return 0;
}

size_t frame_size(const struct msg *m)
{
	return sizeof(struct header) + strlen(m->key) + 1 + m->len + 1;
}

void frame_encode(const struct msg *m, void *out)
{
	struct header header = { IPC_VERSION, (uint8_t)m->type, (uint8_t)m->from,
				 m->wants_ack ? FLAG_WANTS_ACK : 0, htonl(m->sequence) };
	char *at = mempcpy(out, &header, sizeof(header));
	at = mempcpy(at, m->key, strlen(m->key) + 1);
	at = mempcpy(at, m->body, m->len);
	*at = '\0';
}

int frame_decode(const void *data, size_t size, enum role to, struct msg *m, struct err *e)
{
	struct header header;
	if (size < sizeof(header) + 2)
		return err_msg(e, -EINVAL, "%zu bytes are too few for a message", size);
	memcpy(&header, data, sizeof(header));
	if (header.version != IPC_VERSION)
		return err_msg(e, -EPROTO, "protocol version %u, where ours is %d", header.version,
			       IPC_VERSION);
	if (header.type >= MSG_COUNT || header.from >= ROLE_COUNT || header.flags & ~FLAG_WANTS_ACK)
		return err_msg(e, -EINVAL, "unknown type, role or flags (%u, %u, %u)", header.type,
			       header.from, header.flags);

	const char *key = (const char *)data + sizeof(header), *last = (const char *)data + size - 1;
	const char *key_end = memchr(key, '\0', (size_t)(last - key));
	if (!key_end || *last)
		return err_msg(e, -EINVAL, "the key or body of %s does not end", msg_name(header.type));

	struct msg decoded = { .type = header.type,
			       .from = header.from,
			       .wants_ack = header.flags & FLAG_WANTS_ACK,
			       .sequence = ntohl(header.sequence),
			       .key = key,
			       .body = key_end + 1,
			       .len = (size_t)(last - key_end - 1) };
	int r = frame_check(&decoded, to, e);
	if (r == 0)
		*m = decoded;
	return r;
}
