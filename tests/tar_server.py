"""A server on the loopback address that stands in for IXI's site and for OpenNeuro's bucket."""

import hashlib
import io
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit
from xml.sax.saxutils import escape

PART = 4000  # Bytes in each part of a file that was uploaded in parts.


def tar_of(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return content.getvalue()


def etag_of(content, in_parts=False):
    if not in_parts:
        return f'"{hashlib.md5(content).hexdigest()}"'
    parts = [hashlib.md5(content[n : n + PART]).digest() for n in range(0, len(content), PART)]
    return f'"{hashlib.md5(b"".join(parts)).hexdigest()}-{len(parts)}"'


def listing(files, query, in_parts):
    """One page of S3's ListObjectsV2, of two files."""
    keys = [key for key in sorted(files) if key.startswith(query["prefix"][0])]
    start = int(query.get("continuation-token", ["+0"])[0])
    entries = "".join(
        f"<Contents><Key>{key}</Key><Size>{len(files[key])}</Size>"
        f"<ETag>{escape(etag_of(files[key], in_parts))}</ETag></Contents>"
        for key in keys[start : start + 2]
    )
    more = f"<NextContinuationToken>+{start + 2}</NextContinuationToken>" * (start + 2 < len(keys))
    space = "http://s3.amazonaws.com/doc/2006-03-01/"
    return f'<ListBucketResult xmlns="{space}">{entries}{more}</ListBucketResult>'.encode()


@contextmanager
def bucket(files, cut_first=False, spoiled=0, headers=(), in_parts=False):
    """Yield the bucket's URL, and the list of the byte offsets that were asked for.

    The first answer may be cut short, and the first `spoiled` have a wrong last byte.
    """
    starts = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.answer(200, PART)

        def do_GET(self):
            url = urlsplit(self.path)
            if url.query:
                self.answer(200, len(body := listing(files, parse_qs(url.query), in_parts)))
                return self.wfile.write(body)
            if (content := files.get(url.path.removeprefix("/bucket/"))) is None:
                return self.send_error(404)
            starts.append(int(self.headers.get("Range", "bytes=0-")[6:-1]))
            if not (body := content[starts[-1] :]):
                return self.send_error(416)
            body = body[:-1] + bytes([body[-1] ^ (len(starts) <= spoiled)])
            self.answer(206 if starts[-1] else 200, len(body))
            return self.wfile.write(body[:5000] if cut_first and len(starts) == 1 else body)

        def answer(self, status, length):
            self.send_response(status)
            for header in {"Content-Length": length, **dict(headers)}.items():
                self.send_header(*header)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/bucket", starts
        finally:
            server.shutdown()


@contextmanager
def serving(content, **faults):
    """As `bucket`, with the URL of IXI's tar file."""
    with bucket({"IXI-T1.tar": content}, **faults) as (url, starts):
        yield f"{url}/IXI-T1.tar", starts
