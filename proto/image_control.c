#include "proto/image_control.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

struct envelope {
	struct msghdr header;
	struct iovec part;
	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *prepare(struct envelope *it)
{
	*it = (struct envelope){ .part = { &it->byte, 1 },
				 .header = { .msg_iov = &it->part,
					     .msg_iovlen = 1,
					     .msg_control = it->control,
					     .msg_controllen = sizeof(it->control) } };
	return CMSG_FIRSTHDR(&it->header);
}

/* The name is no longer than those of the roles' sockets, so it fits wherever they do. */
static bool locate(const char *run_dir, const char *key, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return text_consists_of(key, "0123456789abcdef") &&
	       snprintf(address->sun_path, sizeof(address->sun_path), "%s/import-%.8s", run_dir, key) <
		       (int)sizeof(address->sun_path);
}

static int new_socket(const char *run_dir, const char *key, struct sockaddr_un *address)
{
	if (!locate(run_dir, key, address))
		return -EINVAL;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

int image_offer_open(const char *run_dir, const char *key, struct err *e)
{
	struct sockaddr_un address;
	auto_close int fd = new_socket(run_dir, key, &address);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, 1) < 0)
		return err_set(e, fd < 0 ? fd : -errno, "listen in %s", run_dir);
	return TAKE_FD(fd);
}

int image_offer_give(int offer, int archive, struct err *e)
{
	struct envelope envelope;
	struct cmsghdr *rights = prepare(&envelope);
	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
				    .cmsg_level = SOL_SOCKET,
				    .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &archive, sizeof(int));
	auto_close int taker = accept4(offer, NULL, NULL, SOCK_CLOEXEC);
	if (taker < 0 || sendmsg(taker, &envelope.header, MSG_NOSIGNAL) < 0)
		return err_set(e, -errno, "hand over the archive");
	return 0;
}

void image_offer_withdraw(const char *run_dir, const char *key)
{
	struct sockaddr_un address;
	if (locate(run_dir, key, &address))
		unlink(address.sun_path);
}

int image_offer_take(const char *run_dir, const char *key, struct err *e)
{
	struct sockaddr_un address;
	auto_close int fd = new_socket(run_dir, key, &address);
	int r = fd < 0 ? fd : connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -errno : 0;
	image_offer_withdraw(run_dir, key);
	if (r == -ENOENT)
		return err_msg(e, r,
			       "the nodeworker was replaced while it read the archive; import it again");
	if (r < 0)
		return err_set(e, r, "ask for the archive");

	struct envelope envelope;
	const struct cmsghdr *rights = prepare(&envelope);
	if (TEMP_FAILURE_RETRY(recvmsg(fd, &envelope.header, MSG_CMSG_CLOEXEC)) != 1 ||
	    rights->cmsg_type != SCM_RIGHTS || rights->cmsg_len != CMSG_LEN(sizeof(int)))
		return err_msg(e, -EPROTO, "the archive was not handed over");
	int archive;
	memcpy(&archive, CMSG_DATA(rights), sizeof(int));
	return archive;
}
