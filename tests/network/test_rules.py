"""The pure parts: host patterns, the proxy's reading of a request, and which addresses may be used."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from sidekicks_bridge.config.hosts import HostPattern, HostRule, normal_host
from sidekicks_bridge.network.access import HostAccess, RoomHosts
from sidekicks_bridge.network.gate import RefusingGate
from sidekicks_bridge.network.request import ProxyRefusal, read_request


@pytest.mark.parametrize(
    ("pattern", "covered", "others"),
    [
        ("Example.org.", "example.org:443 example.org:80", "example.org:22 a.example.org:443 badexample.org:443"),
        ("*.example.org", "a.example.org:443 a.b.example.org:80", "example.org:443 badexample.org:443"),
        ("example.org:8443", "example.org:8443", "example.org:443"),
        ("bücher.example", "xn--bcher-kva.example:443", "bucher.example:443"),
        ("192.0.2.0/24:5432", "192.0.2.7:5432", "192.0.3.7:5432 192.0.2.7:443 example.org:5432"),
        ("[2001:DB8::1]:22", "2001:db8::1:22", "2001:db8::2:22"),
        ("2001:db8::/32", "2001:db8::1:443", "192.0.2.7:443"),
    ],
)
def test_a_pattern_covers_its_hosts_and_ports_and_no_others(pattern, covered, others):
    rule = HostRule.parse(pattern)
    targets = [target.rpartition(":") for target in f"{covered} {others}".split()]
    assert [f"{host}:{port}" for host, _, port in targets if rule.covers(host, int(port))] == covered.split()
    assert HostRule.parse(str(rule)) == rule


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [
        *((text, "is not a host") for text in ("https://example.org", "*", "a*.org", "a b", "example.org/x", "127.1")),
        ("example.org:0", "no valid port"),
        ("localhost", "only single ports"),
    ],
)
def test_a_wrong_pattern_is_explained(pattern, problem):
    with pytest.raises(ValueError, match=problem):
        TypeAdapter(HostPattern).validate_python(pattern)


@pytest.mark.parametrize(
    "head",
    [
        "GET / HTTP/1.1",
        "GET https://a.test/ HTTP/1.1",
        "GET http://a.test@b.test/ HTTP/1.1",
        "CONNECT 0x7f000001:80 HTTP/1.1",
        "CONNECT a.test:70000 HTTP/1.1",
        "GET http://a.test/ HTTP/1.1\r\nA: b\nGET http://b.test/ HTTP/1.1",
        "POST http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2",
        "POST http://a.test/ HTTP/1.1\r\nTransfer-Encoding: chunked",
    ],
)
def test_a_request_that_could_be_read_in_two_ways_is_refused(head):
    with pytest.raises(ProxyRefusal):
        read_request(head.encode())


PIECES = ["CONNECT ", "GET ", "http://", "a.test", "[::1]", ":", "80", "/", "@", " HTTP/1.1", "\r\n", "\n", "A: b", "é"]


@given(
    st.sampled_from(["", "CONNECT ", "GET http://"]),
    st.lists(st.sampled_from(PIECES), max_size=5),
    st.binary(max_size=3),
)
def test_any_head_is_refused_in_one_line_or_passed_on_as_what_was_checked(start, pieces, noise):
    for head in (f"{start}{''.join(pieces)} HTTP/1.1".encode() + end for end in (b"", b"\r\nA: " + noise)):
        try:
            request = read_request(head)
        except ProxyRefusal as refusal:
            assert refusal.response().count(b"\r\n") == 5
        else:
            again = read_request(request.head(for_proxy=True).removesuffix(b"\r\n\r\n"))
            assert again == request and request.host == normal_host(request.host)


def test_of_a_hosts_addresses_only_the_public_and_the_listed_ones_are_used():
    listed = [*map(HostRule.parse, ["*.wild.test", "192.0.2.0/28"])]
    access = HostAccess(RoomHosts("coder", "dev", Path("/")), lambda: listed, RefusingGate())
    found = ["192.0.2.200", "::ffff:192.0.2.200", "2001:db8::1", "192.0.2.1", "1.2.3.4"]
    assert access.usable_addresses("a.wild.test", 443, found) == found[-2:]
