#include "gateway/stream/handshake.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define SPDY_PROTOCOLS "X-Stream-Protocol-Version"
#define WEBSOCKET_PROTOCOLS "Sec-WebSocket-Protocol"
#define WEBSOCKET_GUID "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" /* RFC 6455 */

static bool header_has(const struct visit *v, const char *name, const char *wanted)
{
	auto_json json *items = visit_header_items(v, name);
	json_each(items, item)
		if (strcasecmp(json_str_or(item, "", ""), wanted) == 0)
			return true;
	return false;
}

static const struct stream_protocol *choose(json *wishes, const struct stream_protocol *table,
					    bool is_websocket)
{
	json_each(wishes, wish)
		for (const struct stream_protocol *p = table; p->name; p++)
			if (p->is_websocket == is_websocket && json_str_is(wish, "", p->name))
				return p;
	return NULL;
}

static void refuse_protocols(struct visit *v, const struct stream_protocol *table, bool is_websocket)
{
	auto_buf struct buf names = { 0 };
	for (const struct stream_protocol *p = table; p->name; p++) {
		if (p->is_websocket != is_websocket || !*p->name)
			continue;
		visit_add_header(v, "X-Accepted-Stream-Protocol-Versions", p->name);
		buf_printf(&names, "%s%s", names.len ? " " : "", p->name);
	}
	visit_refuse(v, 403, "unable to upgrade: unable to negotiate protocol: server accepts [%s]",
		     buf_str(&names));
}

static const struct stream_protocol *agree_on_spdy(struct visit *v, const struct stream_protocol *table)
{
	auto_json json *wishes = visit_header_items(v, SPDY_PROTOCOLS);
	const struct stream_protocol *chosen = choose(wishes, table, false);
	if (chosen)
		visit_add_header(v, SPDY_PROTOCOLS, chosen->name);
	else if (json_count(wishes))
		refuse_protocols(v, table, false);
	else
		visit_refuse(v, 400, "unable to upgrade: " SPDY_PROTOCOLS " is required");
	return chosen;
}

static void accept_key(struct visit *v, const char *key)
{
	auto_free char *text = xasprintf("%s" WEBSOCKET_GUID, key);
	unsigned char digest[SHA_DIGEST_LENGTH], answer[2 * SHA_DIGEST_LENGTH];
	SHA1((const unsigned char *)text, strlen(text), digest);
	EVP_EncodeBlock(answer, digest, sizeof(digest));
	visit_add_header(v, "Sec-WebSocket-Accept", (const char *)answer);
}

static const struct stream_protocol *agree_on_websocket(struct visit *v, const struct stream_protocol *table)
{
	const char *key = visit_header(v, "Sec-WebSocket-Key");
	if (!text_equal(visit_method(v), "GET") || !key || !*key ||
	    !header_has(v, "Sec-WebSocket-Version", "13")) {
		visit_add_header(v, "Sec-WebSocket-Version", "13");
		visit_refuse(v, 400, "unable to upgrade: WebSocket needs GET, version 13 and a key");
		return NULL;
	}
	auto_json json *wishes = visit_header_items(v, WEBSOCKET_PROTOCOLS);
	if (!json_count(wishes))
		json_push_str(wishes, "");
	const struct stream_protocol *chosen = choose(wishes, table, true);
	if (!chosen) {
		refuse_protocols(v, table, true);
		return NULL;
	}
	accept_key(v, key);
	if (*chosen->name)
		visit_add_header(v, WEBSOCKET_PROTOCOLS, chosen->name);
	return chosen;
}

const struct stream_protocol *handshake_agree(struct visit *v, const struct stream_protocol *table)
{
	bool upgrades = header_has(v, "Connection", "Upgrade");
	if (upgrades && header_has(v, "Upgrade", "websocket"))
		return agree_on_websocket(v, table);
	if (upgrades && header_has(v, "Upgrade", "SPDY/3.1"))
		return agree_on_spdy(v, table);
	visit_refuse(v, 400, "unable to upgrade: the request must upgrade to SPDY/3.1 or websocket");
	return NULL;
}
