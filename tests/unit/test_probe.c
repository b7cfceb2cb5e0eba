/* What probes decide without I/O: their actions, their schedule, and replies. */
#include <string.h>

#include "podworker/probe/action.h"
#include "podworker/probe/reply.h"
#include "podworker/probe/tally.h"
#include "podworker/prober/grpc.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

static struct err e;

static json *action_of(const char *handler, const char *pod_ip)
{
	auto_json json *probe = literal("{%s}", handler);
	auto_json json *container =
		literal("{'ports':[{'name':'web','containerPort':80}],"
			"'env':[{'name':'A','value':'$(B)'},{'name':'B','valueFrom':{}}]}");
	return action_of_probe(probe, container, pod_ip, &e);
}

TEST(an_action_has_all_looked_up)
{
	auto_json json *command = action_of("'exec':{'command':['$(A)','<$(B)>','$(C)']}", NULL);
	assert_json(command, "{'timeoutMs':1000,'kind':'exec','command':['$(B)','<>','$(C)']}");
	auto_json json *request = action_of("'httpGet':{'port':'web','path':'/\\r\\n\u00e9#x'}", "fd00::1");
	assert_string_equal(json_str(request, "authority"), "[fd00::1]:80");
	assert_string_equal(json_str(request, "path"), "/%0D%0A%C3%A9");
	auto_json json *connection = action_of("'tcpSocket':{'port':'81'},'timeoutSeconds':5", "10.0.0.1");
	assert_json(connection,
		    "{'timeoutMs':5000,'kind':'tcp','port':81,'host':'10.0.0.1','authority':'10.0.0.1:81'}");
}

TEST(a_path_is_sent_as_kubelet_sends_it)
{
	static const char *const cases[][2] = {
		{ "http://x:1/a?b", "/a?b" }, { "//x/b", "/b" },        { "///e", "///e" },
		{ "https://x", "/" },         { "?q", "/?q" },          { "/a://b", "/a://b" },
		{ "/100%", "/100%25" },       { "/c?d=%|", "/c?d=%|" }, { "/f{g}|h", "/f%7Bg%7D%7Ch" },
		{ "/a%2Fb", "/a%2Fb" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *handler = xasprintf("'httpGet':{'port':80,'path':'%s'}", cases[i][0]);
		auto_json json *action = action_of(handler, "10.0.0.1");
		assert_string_equal(json_str(action, "path"), cases[i][1]);
	}
}

TEST(what_cannot_be_sent_is_named)
{
	static const char *const cases[][2] = {
		{ "'tcpSocket':{'port':65536}", "port number" },
		{ "'httpGet':{'port':80,'host':'a@b/'}", "a@b/" },
		{ "'httpGet':{'port':80,'httpHeaders':[{'name':'A','value':'1\\r\\nB: 2'}]}",
		  "header \"A\"" },
		{ "'httpGet':{'port':80,'httpHeaders':[{'name':'A: 1','value':''}]}", "header \"A: 1\"" },
		{ "'novel':{}", "no handler" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_null(action_of(cases[i][0], "10.0.0.1"));
		assert_contains(e.text, cases[i][1]);
	}
	assert_null(action_of("'grpc':{'port':80}", NULL));
	assert_contains(e.text, "no address");
}

/* Each try ends when it was due. One letter for each: s(uccess), f(ailure), e(rror). */
static void expect_tries(const char *fields, bool eager, const char *results, const char *expected)
{
	static const char *const news[] = { "", "?", "f", "F", "P" };
	auto_json json *probe = literal("{%s}", fields);
	auto_buf struct buf told = { 0 };
	struct tally t;
	tally_begin(&t, probe, eager, 0, 0);
	for (; *results; results++) {
		int64_t at = t.due_ms;
		enum result result = *results == 's'   ? RESULT_SUCCESS
				     : *results == 'f' ? RESULT_FAILURE
						       : RESULT_ERROR;
		buf_printf(&told, "%lld%s ", (long long)at, news[tally_add(&t, result, at)]);
	}
	assert_string_equal(told.data, expected);
}

TEST(tries_keep_their_rhythm_and_thresholds)
{
	expect_tries("", false, "ffsfff", "10000f 20000f 30000P 40000f 50000f 60000F ");
	expect_tries("'initialDelaySeconds':5,'periodSeconds':2", false, "feeefef",
		     "7000f 9000 9000 9000? 11000f 13000 13000F ");
	expect_tries("", true, "ffffff", "0 200 600 1400 2000f 12000f ");
	expect_tries("'initialDelaySeconds':1,'successThreshold':2", true, "fss", "1000 1200 11200P ");
}

TEST(no_verdict_comes_before_its_threshold)
{
	property_rounds(300) {
		int64_t period = property_range(1, 20),
			needed[2] = { property_range(1, 4), property_range(1, 4) };
		auto_json json *probe =
			literal("{'periodSeconds':%d,'failureThreshold':%d,'successThreshold':%d}",
				(int)period, (int)needed[0], (int)needed[1]);
		int64_t streak[2] = { 0 }, now = 0, beats = 0;
		struct tally t;
		tally_begin(&t, probe, false, 0, 0);
		for (int i = 0; i < 50; i++) {
			enum result result = (enum result)property_below(RESULT_ERROR + 1);
			now = (t.due_ms > now ? t.due_ms : now) + property_range(0, 3000);
			enum tally_news news = tally_add(&t, result, now);
			assert_true(t.due_ms <= now + period * 1000);
			if (result == RESULT_ERROR)
				continue;
			bool passed = result != RESULT_FAILURE;
			streak[passed]++;
			streak[!passed] = 0;
			assert_true(now >= ++beats * period * 1000);
			assert_int_equal(news == (passed ? TALLY_PASSED : TALLY_FAILED),
					 streak[passed] >= needed[passed]);
		}
	}
}

static int status_of(const char *text, size_t len, bool has_ended)
{
	auto_buf struct buf received = { 0 };
	buf_add(&received, text, len);
	return reply_status(&received, has_ended);
}

TEST(a_reply_counts_only_when_it_is_whole)
{
	static const struct {
		const char *text;
		int status;
	} cases[] = {
		{ "HTTP/1.1 200 OK\r\nCONTENT-LENGTH:  2\r\n\r\nok", 200 },
		{ "HTTP/1.0 503\r\nContent-Length: 0\r\n\r\n", 503 },
		{ "HTTP/1.1 204 No Content\r\n\r\n", 204 },
		{ "HTTP/1.1 404 x\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", 404 },
		{ "HTTP/1.1 200 x\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 200 },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		size_t whole = strlen(cases[i].text);
		assert_int_equal(status_of(cases[i].text, whole, false), cases[i].status);
		for (size_t len = 0; len < whole; len++) {
			assert_int_equal(status_of(cases[i].text, len, false), REPLY_INCOMPLETE);
			assert_int_equal(status_of(cases[i].text, len, true), REPLY_UNUSUAL);
		}
	}
	auto_free char *endless = xasprintf("HTTP/1.1 200 OK\r\n\r\n%*s", OUTCOME_READ_MAX, "");
	assert_int_equal(status_of(endless, strlen(endless) - 1, false), REPLY_INCOMPLETE);
	assert_int_equal(status_of(endless, strlen(endless) - 1, true), 200);
	assert_int_equal(status_of(endless, strlen(endless), false), 200);
}

TEST(an_unusual_reply_is_left_to_the_prober)
{
	static const char *const cases[] = { "HTTP/1.1 302 Found\r\n\r\n",
					     "HTTP/1.1 103 Hints\r\n\r\n",
					     "HTTP/1.1 200 OK\n\n",
					     "HTTP/1.1 2000\r\n\r\n",
					     "SSH-2.0\r\n\r\n",
					     "HTTP/1.1 200\r\nContent-Length: -1\r\n\r\n" };
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_int_equal(status_of(cases[i], strlen(cases[i]), false), REPLY_UNUSUAL);
}

TEST(any_reply_is_decided_at_its_end_and_within_a_limit)
{
	static const char *const pieces[] = {
		"\r\n", "\r\n\r\n", "0", "9", " ", "Content-Length:", "Transfer-Encoding:"
	};
	property_rounds(1000) {
		auto_buf struct buf received = { 0 };
		buf_puts(&received, "HTTP/1.1 200");
		for (size_t n = property_below(12); n--;)
			buf_puts(&received, property_pick(pieces));
		int status = reply_status(&received, true);
		assert_true(status == 200 || status == REPLY_UNUSUAL);
		buf_printf(&received, "%*s", 16 << 10, "");
		assert_int_not_equal(reply_status(&received, false), REPLY_INCOMPLETE);
	}
}

TEST(a_health_response_is_read_past_unknown_fields_and_never_past_its_end)
{
	static const char *const unknown[] = { "\x10\x96\x01", "\x1a\x02\x08\x07", "\x25wxyz",
					       "\x29stuvwxyz" };
	property_rounds(1000) {
		auto_buf struct buf frame = { 0 };
		char status = (char)property_below(4);
		buf_add(&frame, "\0\0\0\0", 5);
		buf_puts(&frame, property_pick(unknown));
		buf_add(&frame, (char[]){ 8, status }, 2);
		buf_puts(&frame, property_pick(unknown));
		frame.data[4] = (char)(frame.len - 5);
		assert_int_equal(grpc_serving_status(&frame), status);
		frame.data[4] = (char)(--frame.len - 5);
		assert_int_equal(grpc_serving_status(&frame), -1);
		property_bytes(frame.data + 5, frame.len - 5);
		assert_true(grpc_serving_status(&frame) >= -1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_action_has_all_looked_up),
		cmocka_unit_test(a_path_is_sent_as_kubelet_sends_it),
		cmocka_unit_test(what_cannot_be_sent_is_named),
		cmocka_unit_test(tries_keep_their_rhythm_and_thresholds),
		cmocka_unit_test(no_verdict_comes_before_its_threshold),
		cmocka_unit_test(a_reply_counts_only_when_it_is_whole),
		cmocka_unit_test(an_unusual_reply_is_left_to_the_prober),
		cmocka_unit_test(any_reply_is_decided_at_its_end_and_within_a_limit),
		cmocka_unit_test(a_health_response_is_read_past_unknown_fields_and_never_past_its_end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
