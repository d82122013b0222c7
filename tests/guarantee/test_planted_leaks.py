"""The simulation must fail when a rule is broken. Each leak is planted in a copy of the core."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE = ROOT / "hypervisor-core"
CASES = 3000
TRACES = "the traces are identical"

# Name: the file, the text that a rule rests on, what replaces it, and the claim that then fails.
LEAKS = {
    "1-payload-leaves-before-its-slot": (
        "outbound.c",
        "    return message->data + message->written - size;",
        """message->cursor.anchor -= (nanos)size * 1000;
        return message->data + message->written - size;""",
        TRACES,
    ),
    "1-an-error-sends-a-datagram": (
        "tunnel.c",
        "    count_first_copy(&tunnel->meter->out,",
        """if (message->verdict && tunnel->received.count)
            tunnel_acknowledge(tunnel, batch->release + 1);
        count_first_copy(&tunnel->meter->out,""",
        TRACES,
    ),
    "2-only-real-cells-are-acknowledged-at-once": (
        "tunnel.c",
        "is_urgent ? now : now + ACK_HOLD",
        "is_urgent || arrival->cell.length ? now : now + ACK_HOLD",
        TRACES,
    ),
    "2-only-real-cells-count-towards-an-acknowledgement": (
        "tunnel.c",
        "++tunnel->unacknowledged >= ACK_EVERY",
        "(tunnel->unacknowledged += arrival->cell.length > 0) >= ACK_EVERY",
        TRACES,
    ),
    "3-only-a-real-last-cell-is-sent-twice": (
        "tunnel.c",
        "    if (message->numbered == message->total)",
        "if (message->numbered == message->total && piece.length)",
        TRACES,
    ),
    "3-only-real-cells-teach-reordering": (
        "recovery.c",
        "(struct doubt){sent->counter, sent->departure.time};",
        "(struct doubt){sent->counter, sent->piece.length ? sent->departure.time : 0};",
        TRACES,
    ),
    "2-a-dummy-is-another-size": (
        "tunnel.c",
        "    piece_write(piece, datagram, tunnel->cell_size);",
        """piece_write(piece, datagram, tunnel->cell_size);
        struct train *train = &batch->trains[batch->train_count - 1];
        if (!piece->length && piece->number == 2 && train->count == 1) train->size--;""",
        TRACES + "|the bill|a clean network loses no call",
    ),
    "3-a-lost-dummy-is-resent-later": (
        "recovery.c",
        "        declare_lost(recovery, sent, now);",
        """if (!sent->piece.length && left + 2 * delay > now) {
            recovery->loss_time = left + 2 * delay;
            return;
        }
        declare_lost(recovery, sent, now);""",
        TRACES,
    ),
    "3-a-request-is-complete-without-its-dummies": (
        "exchange.c",
        "intake == INTAKE_NEW && inbound_complete(&exchange->request)",
        """intake == INTAKE_NEW && exchange->stage == STAGE_RECEIVING &&
        (inbound_complete(&exchange->request) ||
         (!cell->length && ranges_prefix(&exchange->request.numbers).end > cell->number))""",
        TRACES,
    ),
    "4-dummies-do-not-fill-the-window": (
        "recovery.c",
        "        count++;",
        "if (sent->piece.length) count++; else recovery->congestion.in_flight--;",
        TRACES,
    ),
    "4-a-dummy-counts-as-slack": (
        "tunnel.c",
        "    send_cell(tunnel, batch, &piece);\n    if",
        """struct congestion *congestion = &tunnel->recovery.congestion;
        if (!piece.length) gauge_note_slack(&congestion->gauge, congestion->in_flight);
        send_cell(tunnel, batch, &piece); if""",
        TRACES,
    ),
    "4-a-dummy-is-not-paced": (
        "recovery.c",
        "    recovery->last_sent = now;\n}\n\nstatic void resend",
        """recovery->last_sent = now;
        if (!piece->length) recovery->congestion.paced_until = now;
        } static void resend""",
        TRACES,
    ),
    "4-a-lost-dummy-is-no-congestion": (
        "recovery.c",
        "congestion_lost(&recovery->congestion, sent->departure.time, now);",
        """congestion_lost(&recovery->congestion, sent->piece.length ? sent->departure.time : -1,
        now);""",
        TRACES,
    ),
    "4-only-a-real-cell-ends-the-backoff": (
        "tunnel.c",
        "    recovery_hear(&tunnel->recovery);",
        "if (datagram->data[HEADER_SIZE + 16] % 2) recovery_hear(&tunnel->recovery);",
        TRACES,
    ),
    "4-a-path-is-remembered-by-its-payload": (
        "caller.c",
        "congestion_estimate(&caller->tunnel.recovery.congestion), now);",
        """(struct path_estimate){(uint32_t)caller->service->meter.out.payload * 10,
        caller->tunnel.recovery.congestion.base_rtt}, now);""",
        TRACES,
    ),
    "4-a-full-receiver-pauses-a-session": (
        "outbound.c",
        "    message->sent += piece.length;",
        """message->sent += piece.length;
        if (message->consumed && outbound_room(message) < 2000)
            message->cursor.anchor += SECOND;""",
        TRACES,
    ),
    "5-the-anchor-waits-for-the-guest": (
        "outbound.c",
        "    message->sent += piece.length;",
        """message->sent += piece.length;
        if (!message->ended && !message->consumed) message->cursor.anchor += MILLISECOND;""",
        TRACES,
    ),
    "6-the-response-picks-the-schedule": (
        "exchange.c",
        "start(exchange, schedule, deadline);",
        "start(exchange, exchange->response.verdict ? NULL : schedule, deadline);",
        TRACES + "|a prompt guest",
    ),
    "6-a-long-recipe-delays-its-schedule": (
        "exchange.c",
        "    exchange->lease = lease_hold(service->db.lease);",
        """exchange->lease = lease_hold(service->db.lease);
        exchange->anchor += (nanos)bundling_recipe(&service->db.bundling, recipe).size * 100;""",
        TRACES,
    ),
    "6-a-form-gets-the-schedule-of-its-page": (
        "choice.c",
        "    return first.schedule ? first : second;",
        """if (!first.schedule) return second;
        if (second.schedule) first.schedule = second.schedule;
        return first;""",
        TRACES + "|a prompt guest|a bundle fits",
    ),
    "6-an-entry-gets-the-schedule-of-its-page": (
        "choice.c",
        "is_entry ? entry : listing.schedule",
        "listing.schedule",
        TRACES + "|a prompt guest|a bundle fits",
    ),
    "6-an-entry-shows-whether-its-page-exists": (
        "choice.c",
        "(!listing.schedule || listing.recipe != NO_RECIPE)",
        "listing.schedule",
        TRACES + "|a prompt guest|a bundle fits",
    ),
    "7-a-tag-that-sent-payload-waits-longer": (
        "caller.c",
        "    tunnel_fill(&caller->tunnel, batch);",
        """uint64_t before = service->meter.out.payload;
        tunnel_fill(&caller->tunnel, batch);
        if (caller->is_public && service->meter.out.payload == before) {
            rota_set(&service->rota, &caller->holder->callers, &caller->timer, deadline(caller));
            return;
        }""",
        TRACES,
    ),
    "7-a-dummy-takes-less-of-a-batch": (
        "tunnel.c",
        "    piece_write(piece, datagram, tunnel->cell_size);",
        """piece_write(piece, datagram, tunnel->cell_size);
        batch->cost += piece->length;""",
        TRACES,
    ),
    "8-an-overrun-extends-unasked": (
        "exchange.c",
        "service->settings.overrun == OVERRUN_EXTEND ? EXTENSIONS_MAX : 0;",
        "1;",
        TRACES,
    ),
    "9-a-request-leaves-at-a-pace-that-follows-its-size": (
        "client.c",
        "struct run run = {.count = cells};",
        "struct run run = {.count = cells, .spacing_ns = (uint32_t)size * 1000};",
        TRACES,
    ),
    "9-a-short-form-takes-the-size-of-a-view": (
        "client.c",
        "client_room(client, call->has_body);",
        "client_room(client, call->request_size > client->terms.view_bytes);",
        TRACES,
    ),
    "9-the-shorter-of-a-page-and-its-shell-leaves-first": (
        "client.c",
        "    tunnel_send(&client->tunnel, message);",
        """struct outbound *other = TAILQ_FIRST(&client->tunnel.sending);
        if (client->terms.has_pages && other && other->cursor.anchor == anchor &&
            other->written > size)
            other->cursor.anchor += REQUEST_TICK;
        tunnel_send(&client->tunnel, message);""",
        TRACES,
    ),
    "9-only-a-good-response-renews-the-terms": (
        "client.c",
        "    client->outdated |= ",
        "client->outdated |= response->verdict == VERDICT_OK && ",
        TRACES,
    ),
    "9-a-changed-recipe-renews-the-terms": (
        "bundling.c",
        "digest_terms(section.data, bundling_query_keys(bundling));",
        "digest_terms(section.data, section);",
        TRACES,
    ),
    "9-a-response-is-handed-over-at-its-first-error": (
        "client.c",
        "    if (inbound_complete(&call->response)) {",
        "if (inbound_complete(&call->response) || call->response.verdict) {",
        TRACES,
    ),
    "10-capacity-is-freed-when-the-guest-has-the-request": (
        "exchange.c",
        "    exchange->to_hand = false;",
        """exchange->to_hand = false;
        admission_leave(admission_of(exchange), &exchange->reservation);""",
        TRACES,
    ),
    "10-the-spare-seat-is-freed-when-the-response-ends": (
        "exchange.c",
        "    exchange->to_pad = true;",
        """exchange->to_pad = true;
        if (exchange->reservation.state == RESERVATION_SEATED)
            admission_leave(admission_of(exchange), &exchange->reservation);""",
        TRACES,
    ),
    "10-a-slot-waits-for-its-padding": (
        "outbound.c",
        "    message->padded = from + size;",
        "message->padded = from + size; message->cursor.anchor += (nanos)size * 100;",
        TRACES,
    ),
    "10-only-a-response-with-payload-outlasts-an-outage": (
        "client.c",
        "        if (call->response.total)",
        "if (call->response.total && inbound_size(&call->response) % 2)",
        TRACES,
    ),
    "10-a-turn-ends-when-the-guest-answers": (
        "exchange.c",
        "    response->writer_absent = false;",
        "if (exchange->turn.slot) timers_set(&exchange->service->turns, &exchange->turn, 0);",
        TRACES,
    ),
    "10-a-turn-lasts-until-the-guest-has-the-request": (
        "exchange.c",
        "    for (struct timer *turn; (turn = timers_due(&service->turns, now));)\n",
        """for (struct timer *turn; (turn = timers_due(&service->turns, now));)
            if (CONTAINER_OF(turn, struct exchange, turn)->to_hand)
                timers_set(&service->turns, turn, now + SECOND / 100);
            else""",
        TRACES,
    ),
    "10-the-line-is-ordered-by-the-request": (
        "exchange.c",
        "    exchanges_admit(service, stamp);",
        """struct reservation *own = &exchange->reservation;
        if (inbound_size(&exchange->request) % 2) {
            TAILQ_REMOVE(&own->holder->lanes[own->size].waiting, own, link);
            TAILQ_INSERT_HEAD(&own->holder->lanes[own->size].waiting, own, link);
        }
        exchanges_admit(service, stamp);""",
        TRACES,
    ),
    "10-a-short-request-passes-its-tunnels-cap": (
        "admission.c",
        "(is_slight ||",
        "(CONTAINER_OF(reservation, struct exchange, reservation)->choice.request.size < 200 ||",
        TRACES,
    ),
    "10-a-tag-has-its-turn-back-when-the-guest-answers": (
        "admission.c",
        "holder->turns < free_turns &&",
        """({
            size_t turns = holder->turns;
            struct exchange *own = CONTAINER_OF(reservation, struct exchange, reservation);
            for (struct exchange *each = own; (each = TAILQ_NEXT(each, sibling));)
                turns -= each->turn.slot && each->response.ended;
            turns;
        }) < free_turns &&""",
        TRACES,
    ),
    "10-only-payload-counts-as-progress": (
        "caller.c",
        "&caller->progress, caller->tunnel.recovery.congestion.gauge.delivered,",
        "&caller->progress, caller->service->meter.out.payload / caller->tunnel.cell_size,",
        TRACES,
    ),
    "10-a-timer-counts-payload": (
        "tunnel.c",
        "    tunnel->heard = later(tunnel->heard, datagram->stamp);",
        """if (!is_cell || datagram->data[HEADER_SIZE + 16])
            tunnel->heard = later(tunnel->heard, datagram->stamp);""",
        TRACES,
    ),
    "11-a-late-copy-reaches-the-guest": (
        "caller.c",
        "    if (ranges_has(&caller->opened, number))\n        return INTAKE_REPEAT;",
        "ranges_free(&caller->opened);",
        "a request reaches the guest once|an idle host|" + TRACES,
    ),
    "11-a-new-address-is-not-validated": (
        "tunnel.c",
        "    path->challenge_owed = true;",
        "path->peer = *from;",
        "a replay draws no more than itself",
    ),
    "11-a-public-reader-moves-without-a-knock": (
        "caller.c",
        " || !may_speak_from(caller, &datagram->peer)",
        "",
        "a public reader is answered only where it has knocked",
    ),
    "11-a-public-tunnel-outlives-the-closing": (
        "service.c",
        "(struct client_key){0};\n    end_callers(service, true, NULL);",
        "(struct client_key){0};",
        "a closed service has no public tunnel",
    ),
    "11-a-forgery-is-believed": (
        "libcrypto.c",
        "text + size, &written) == 1;",
        "text + size, &written) >= 0;",
        "a stranger gets silence",
    ),
}


def compile_c(*arguments, cwd):
    includes = [f"-I{CORE}", f"-I{ROOT / 'tests/c'}"]
    subprocess.run(["cc", "-O1", "-w", "-D_GNU_SOURCE", *includes, *arguments], check=True, cwd=cwd)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    sources = [*CORE.glob("tunnel/*.c"), *ROOT.glob("tests/c/simulation/*.c")]
    compile_c("-c", *sources, cwd=folder)
    return list(folder.glob("*.o"))


def simulate(inputs, folder):
    compile_c(*inputs, "-lcrypto", "-o", "simulate", cwd=folder)
    return subprocess.run([folder / "simulate", "0", str(CASES)], capture_output=True, text=True)


def test_the_same_build_passes_with_no_leak(objects, tmp_path):
    summary = simulate(objects, tmp_path).stdout
    assert summary.startswith(f"{CASES} cases agree")
    reached = {what: int(count) for count, what in re.findall(r"(\d+) (?:intact )?(\w+)", summary)}
    wanted = "responses", "recipes", "waits", "renewals", "overflows", "public", "entries"
    assert min(reached[what] for what in wanted) > 100


@pytest.mark.parametrize("leak", LEAKS)
def test_a_planted_leak_is_caught(objects, tmp_path, leak):
    file, sound, leaky, claims = LEAKS[leak]
    source = (CORE / "tunnel" / file).read_text()
    assert source.count(sound) == 1
    (tmp_path / file).write_text('#include "tunnel/caller.h"\n' + source.replace(sound, leaky))
    others = [path for path in objects if path.stem != Path(file).stem]
    result = simulate([file, *others], tmp_path)
    assert result.returncode == 1
    assert any(f"it is not true that {claim}" in result.stdout for claim in claims.split("|"))
