"""A stand-in on loopback for an OpenID Connect provider and for GitHub Enterprise Server's OAuth."""

import base64
import contextlib
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID, CLIENT_SECRET = "paceline", "stand-in-secret"


class IdentityProvider(contextlib.AbstractContextManager["IdentityProvider"]):
    """Approves every request at once, as whoever the test has described."""

    def __init__(self):
        self.key = RSAKey.generate_key(2048, {"kid": "1"})
        self._grants = {}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.provider = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.env = {
            "PACELINE_OIDC_ISSUER": self.url,
            "PACELINE_OIDC_CLIENT_ID": CLIENT_ID,
            "PACELINE_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "PACELINE_GITHUB_OAUTH_URL": self.url,
            "PACELINE_GITHUB_OAUTH_CLIENT_ID": CLIENT_ID,
            "PACELINE_GITHUB_OAUTH_CLIENT_SECRET": CLIENT_SECRET,
        }
        self.describe()

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def describe(self, *, profile=None, signing_key=None, **claims):
        """`claims` go in the ID token; `profile` is the answer of UserInfo and of GitHub's /user."""
        self._claims, self._profile, self._signing_key = claims, profile or {}, signing_key or self.key

    def answer(self, path, fields, authorization):
        match path:
            case "/.well-known/openid-configuration":
                endpoints = {
                    f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")
                }
                return 200, {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints}
            case "/keys":
                return 200, {"keys": [self.key.as_dict(private=False)]}
            case "/authorization" | "/login/oauth/authorize":
                code = secrets.token_hex()
                self._grants[code] = fields
                return 302, f"{fields['redirect_uri']}?{urlencode({'code': code, 'state': fields['state']})}"
            case "/token":
                expected = "Basic " + base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
                grant = self._redeem(fields) if authorization == expected else None
                return (200, self._tokens(grant)) if grant else (400, {"error": "invalid_grant"})
            case "/login/oauth/access_token":
                if fields.get("client_secret") == CLIENT_SECRET and self._redeem(fields):
                    return 200, {"access_token": "granted", "token_type": "bearer", "scope": ""}
                return 200, {"error": "bad_verification_code"}
            case "/userinfo" | "/api/v3/user" if authorization == "Bearer granted":
                return 200, self._profile
        return 404, {}

    def _redeem(self, fields):
        grant = self._grants.pop(fields["code"], {})
        challenge = base64.urlsafe_b64encode(hashlib.sha256(fields["code_verifier"].encode()).digest()).rstrip(b"=")
        verified = (grant.get("code_challenge"), grant.get("redirect_uri")) == (
            challenge.decode(),
            fields["redirect_uri"],
        )
        return grant if verified else None

    def _tokens(self, grant):
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 60, "nonce": grant["nonce"]}
        id_token = jwt.encode({"alg": "RS256", "kid": "1"}, claims | self._claims, self._signing_key)
        return {"access_token": "granted", "token_type": "Bearer", "id_token": id_token}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = dict(parse_qsl(form or url.query))
        status, answer = self.server.provider.answer(url.path, fields, self.headers.get("Authorization"))
        self.send_response(status)
        self.send_header(*(("Location", answer) if status == 302 else ("Content-Type", "application/json")))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
