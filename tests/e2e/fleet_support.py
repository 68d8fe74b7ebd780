"""A proxy in front of ClickHouse that speaks HTTPS, or loses, delays and spoils what passes."""

import contextlib
import http.server
import ssl
import threading
import urllib.parse

from clickhouse import post


class _Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # connections stay open, as ClickHouse's do
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        query = urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query).get("query")
        headers = {name: self.headers[name] for name in ("Authorization", "Content-Encoding")
                   if name in self.headers}

        def forward(body=body):
            return post(self.server.target_port, self.path, body, headers)

        answer = self.server.meddle(query[0] if query else body.decode(), body, forward)
        self.close_connection = not answer
        if answer:
            with contextlib.suppress(OSError):
                self.send_response(answer[0])
                self.send_header("Content-Length", str(len(answer[1])))
                self.end_headers()
                self.wfile.write(answer[1])

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def proxy(server, meddle=lambda statement, body, forward: forward(), certificate=None):
    """Gives the URL of a proxy. For each request `meddle` gives the status and body of the answer,
    or None to hang up; forward() gives the server's."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Relay) as relay:
        relay.target_port, relay.meddle = server.port, meddle
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            relay.socket = context.wrap_socket(relay.socket, server_side=True)
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http{'s' * bool(certificate)}://127.0.0.1:{relay.server_port}"
        finally:
            relay.shutdown()
