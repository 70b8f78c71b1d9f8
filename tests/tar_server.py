"""A server on the loopback address that stands in for the IXI download site."""

import io
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


def tar_of(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return content.getvalue()


@contextmanager
def serving(content, cut_first=False):
    """Yield the URL, and the list of the byte offsets that were asked for."""
    starts = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/IXI-T1.tar":
                return self.send_error(404)
            starts.append(int(self.headers.get("Range", "bytes=0-")[6:-1]))
            body = content[starts[-1] :]
            self.send_response(206 if starts[-1] else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body[:5000] if cut_first and len(starts) == 1 else body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/IXI-T1.tar", starts
        finally:
            server.shutdown()
