#include "net/listen.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"

static bool split_address(const char *address, char host[NI_MAXHOST], const char **port)
{
	const char *colon = strrchr(address, ':');
	int64_t number;

	if (!colon || colon[1] < '0' || !str_to_int(str_of(colon + 1), &number) || number > UINT16_MAX)
		return false;
	struct str name = { address, (size_t)(colon - address) };
	if (str_skip(&name, "[") ? !str_chop(&name, "]") : memchr(name.at, ':', name.len) != NULL)
		return false;
	*port = colon + 1;
	return str_copy(host, NI_MAXHOST, name);
}

static int listen_at(const struct addrinfo *info, const char *address, struct err *err)
{
	const int on = 1, off = 0;
	AUTO_FD int fd = socket(info->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    (info->ai_family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) < 0) ||
	    bind(fd, info->ai_addr, info->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return err_sys(err, "listen on %s", address);
	return fd_take(&fd);
}

static int listen_on(const char *host, const char *port, const char *address, struct err *err)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found, *chosen;
	int rc = getaddrinfo(host, port, &hints, &found);

	if (rc != 0)
		return err_set(err, EADDRNOTAVAIL, "listen on %s: %s", address, gai_strerror(rc));
	/* Of a name with both families, such as localhost, people try the IPv4 address. */
	for (chosen = found; chosen && chosen->ai_family != AF_INET;)
		chosen = chosen->ai_next;
	rc = listen_at(chosen ? chosen : found, address, err);
	freeaddrinfo(found);
	return rc;
}

static int name_socket(int fd, char bound[LISTEN_ADDRESS_SIZE], struct err *err)
{
	struct sockaddr_storage local = { 0 };
	socklen_t len = sizeof(local);
	char host[64], port[8];

	if (getsockname(fd, (struct sockaddr *)&local, &len) < 0 ||
	    getnameinfo((struct sockaddr *)&local, len, host, sizeof(host), port, sizeof(port),
	                NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return err_sys(err, "name the listening socket");
	snprintf(bound, LISTEN_ADDRESS_SIZE, local.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
	return 0;
}

int listen_open(const char *address, char bound[LISTEN_ADDRESS_SIZE], struct err *err)
{
	char host[NI_MAXHOST];
	const char *port;

	if (!split_address(address, host, &port))
		return err_set(
			err, EINVAL,
			"listen on \"%s\": expected HOST:PORT, such as :9316, 127.0.0.1:9316 or [::1]:9316",
			address);
	AUTO_FD int fd = listen_on(*host ? host : "::", port, address, err);
	if (fd == -EAFNOSUPPORT && !*host)
		fd = listen_on("0.0.0.0", port, address, err);
	if (fd < 0)
		return fd;
	int rc = name_socket(fd, bound, err);
	return rc < 0 ? rc : fd_take(&fd);
}

static bool is_abandoned(const struct sockaddr_un *address)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct stat info;

	return fd >= 0 && lstat(address->sun_path, &info) == 0 && S_ISSOCK(info.st_mode) &&
	       connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 && errno == ECONNREFUSED;
}

int listen_unix(const char *path, struct err *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!str_copy(address.sun_path, sizeof(address.sun_path), str_of(path)))
		return err_set(err, ENAMETOOLONG, "listen on %s: the path is too long for a socket", path);
	if (is_abandoned(&address))
		unlink(path);
	/* The file takes the socket's mode. */
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || fchmod(fd, 0600) < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return err_sys(err, "listen on %s", path);
	return fd_take(&fd);
}
