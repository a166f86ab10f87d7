import pytest
from joserfc.jwk import RSAKey

from paceline.errors import PacelineError
from paceline_app.auth.access import SESSION_COOKIE
from paceline_app.settings import load_settings
from tests.support.forked import ForkedServer
from tests.support.identity_provider import IdentityProvider
from tests.support.service import Server
from tests.support.visitors import visitor

VERIFIED = {"sub": "1", "email": "Name@example.org", "email_verified": True}


@pytest.fixture(scope="module")
def provider():
    with IdentityProvider() as running:
        yield running


@pytest.fixture(scope="module")
def server(provider, tmp_path_factory):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('signin')}/paceline.db", provider.env) as running:
        yield running


def project_with(server, roles):
    admin = server.project().holding("admin")
    for handle, role in roles.items():
        admin.call("PUT", f"/members/{handle}", json={"role": role})
    return admin


def callback_for(browser, way):
    at_provider = browser.get(f"/signin/{way}", params={"next": "/p/ops"}).headers["location"]
    return browser.get(at_provider).headers["location"]


def sign_in(server, way):
    browser = visitor(server)
    return browser, browser.get(callback_for(browser, way))


def status_of(browser, project, path="/runs"):
    return browser.get(f"/api/v1/projects/{project.name}{path}").status_code


@pytest.mark.parametrize("described", [VERIFIED, {"sub": "1", "profile": VERIFIED}], ids=["ID token", "UserInfo"])
def test_a_verified_address_gets_its_role_and_keeps_it_beside_a_token(server, provider, described):
    project, other = project_with(server, {"name@example.org": "admin"}), server.project()
    provider.describe(**described)
    browser, response = sign_in(server, "oidc")
    assert response.headers["location"] == "/p/ops"
    assert list(browser.cookies) == [SESSION_COOKIE]
    assert (status_of(browser, project, "/tokens"), status_of(browser, other)) == (200, 401)
    browser.post("/signin", data={"token": other.token})
    assert (status_of(browser, project, "/tokens"), status_of(browser, other)) == (200, 200)


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({"email_verified": False}, 403),
        ({"email_verified": "false"}, 403),
        ({"email": "github:name"}, 403),
        ({"email": "\N{KELVIN SIGN}@example.org"}, 422),
        ({"nonce": "another"}, 502),
        ({"aud": "another"}, 502),
        ({"iss": "http://127.0.0.1/another"}, 502),
        ({"exp": 1}, 502),
        ({"signing_key": RSAKey.generate_key(2048)}, 502),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else None,
)
def test_a_faulty_id_token_signs_nobody_in(server, provider, fault, status):
    provider.describe(**VERIFIED | fault)
    browser, response = sign_in(server, "oidc")
    assert (response.status_code, list(browser.cookies)) == (status, [])


@pytest.mark.parametrize("way", ["oidc", "github"])
def test_an_answer_counts_only_in_the_browser_that_asked_for_it(server, provider, way):
    provider.describe(**VERIFIED, profile={"id": 1, "login": "name"})
    asking, other = visitor(server), visitor(server)
    callback = callback_for(asking, way)
    assert other.get(callback).status_code == 400
    others_state = callback_for(other, way).partition("&")[2]
    assert other.get(callback).status_code == 400
    assert other.get(f"{callback.partition('&')[0]}&{others_state}").status_code == 502  # PKCE.
    assert SESSION_COOKIE not in other.cookies


def test_another_site_cannot_begin_a_sign_in_and_a_refusal_is_explained(server):
    browser = visitor(server)
    response = browser.get("/signin/github", headers={"Sec-Fetch-Site": "cross-site"})
    assert (response.status_code, list(browser.cookies)) == (200, [])
    response = browser.get(callback_for(browser, "github").replace("code=", "error=access_denied&x="))
    assert (response.status_code, "access_denied" in response.text) == (403, True)


def test_a_role_follows_a_github_account_through_a_rename_and_not_its_old_login(server, provider):
    project = project_with(server, {"github:before": "viewer"})
    for account, login, status in [(7, "Before", 200), (8, "before", 401), (7, "after", 200)]:
        provider.describe(profile={"id": account, "login": login})
        assert status_of(sign_in(server, "github")[0], project) == status


def test_a_domain_gives_a_default_role_which_a_persons_own_replaces(server, provider):
    project = project_with(server, {"@team.example": "admin", "guest@team.example": "viewer"})
    for email, status in [("a@team.example", 200), ("guest@team.example", 403), ("a@sub.team.example", 401)]:
        provider.describe(sub=email, email=email, email_verified=True)
        assert status_of(sign_in(server, "oidc")[0], project, "/tokens") == status


def test_half_a_set_up_is_refused_by_name():
    with pytest.raises(PacelineError, match="PACELINE_OIDC_CLIENT_SECRET is missing"):
        load_settings(oidc_issuer="https://id.example", oidc_client_id="paceline")


def test_a_provider_that_never_says_verified_needs_the_operators_trust(server, provider, tmp_path):
    provider.describe(sub="1", email="name@example.org", profile={"sub": "1", "email": "name@example.org"})
    refused = sign_in(server, "oidc")[1]
    assert (refused.status_code, "PACELINE_OIDC_TRUST_EMAILS" in refused.text) == (403, True)
    with ForkedServer(
        f"sqlite:///{tmp_path}/own.db", provider.env | {"PACELINE_OIDC_TRUST_EMAILS": "true"}
    ) as trusting:
        project = project_with(trusting, {"name@example.org": "viewer"})
        assert status_of(sign_in(trusting, "oidc")[0], project) == 200
        provider.describe(**VERIFIED | {"email_verified": False})
        assert sign_in(trusting, "oidc")[1].status_code == 403


def test_an_issuer_for_any_tenant_cannot_be_trusted():
    client = {"oidc_client_id": "a", "oidc_client_secret": "b", "oidc_trust_emails": True}
    with pytest.raises(PacelineError, match="your own tenant"):
        load_settings(oidc_issuer="https://login.example.org/organizations/v2.0", **client)
