"""What recorders really write."""

import random
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from bag_making import cdr, channel_of, fix, labelled, told, words, write_bag, write_mcap
from rm_learning.errors import InputError
from rm_learning.labeling.recording import BagWriter

BAR = '=' * 80
CDR = b'\0\1\0\0'
TIME = 'int32 sec\nuint32 nanosec\n'
GATE = 'builtin_interfaces/Time stamp\nbool open'
GATE_IDL = (
    '#include "builtin_interfaces/msg/Time.idl"\n#pragma once\nmodule shop { module msg {\n'
    '@verbatim (language="comment", text="a gate")\n'
    'struct Gate { builtin_interfaces::msg::Time stamp; @default (value=FALSE) boolean open; };\n'
    '}; };'
)
HAUL = 'float32 far\n---\nbool ok\n---\nbool open\n'
LAMP = [(t, '/lamp', t == 1) for t in range(3)]
LIT = 'propositions: {lit: {topic: /lamp}}'


def gate(definition, kind='shop/msg/Gate', before=bytes(8), field='open', more=''):
    """Label three messages whose last byte is 0, 1 and 0."""
    channel = '/gate', kind, definition, 'cdr'
    bag = write_mcap('gate.mcap', [(t, channel, CDR + before + bytes([t == 1])) for t in range(3)])
    return labelled(f"propositions: {{lit: {{topic: /gate, field: '{field}'}}}}\n{more}", bag)


def is_right(result):
    return [words(each.labels) for each in result.traces] == [['lit', '']] and not result.problems


def install(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize(
    'definition',
    [
        GATE,
        f'{GATE}{BAR}\nMSG: builtin_interfaces/Time\n{TIME}',
        f'{GATE}\n{BAR}\nMSG: builtin_interfaces/msg/Time\n{TIME}'.replace('\n', '\r\n') + '\0',
        f'{BAR}\nMSG: shop/Gate\n{GATE}\n{BAR}\nMSG: shop/Unused\n%!\n',
        b'# 90\xb0 swing\nint8 shut = -1\nstring NOTE=a # b\nuint8[8] stamp []\nbool\topen true',
        f'{BAR}\nIDL: shop/msg/Gate\n{GATE_IDL}',
        GATE_IDL,
    ],
)
@pytest.mark.parametrize('kind', ['shop/msg/Gate', 'shop/Gate', 'shop::msg::Gate'])
def test_a_definition_reads_however_it_was_saved(definition, kind):
    assert is_right(gate(definition, kind))


@pytest.mark.parametrize('definition', ['', HAUL, f'{BAR}\nACTION: shop/action/Haul\n{HAUL}'])
def test_an_actions_feedback_is_read_by_the_actions_definition(definition, monkeypatch):
    if not definition:
        install('install/share/shop/action/Haul.action', HAUL)
        monkeypatch.setenv('AMENT_PREFIX_PATH', 'install')
    kind = 'shop/action/Haul_FeedbackMessage'
    assert is_right(gate(definition, kind, bytes(16), 'feedback.open'))


def test_a_services_events_are_read_by_the_services_definition():
    before = bytes(40) + struct.pack('<II', 0, 1)
    definition = f'{BAR}\nSRV: shop/srv/Ask\n---\nbool open\n'
    assert is_right(gate(definition, 'shop/srv/Ask_Event', before, 'response[].open'))


@pytest.mark.parametrize('own', ['bool open\nuint8[8] rest', 'not a definition!'])
@pytest.mark.parametrize(
    ('file', 'text'), [('ws/shop/msg/Gate.msg', GATE), ('ws/src/repo/shop/msg/Gate.idl', GATE_IDL)]
)
def test_the_users_definition_always_wins(own, file, text):
    install(file, text)
    assert is_right(gate(own, more='messages: [ws]'))


def test_definitions_that_cannot_serve_are_named():
    assert told(gate('not a definition!?\n%'), "'%' is no field.*messages: ")
    install('ws/shop/msg/Gate.msg', 'float64[9] open')
    assert told(gate(GATE, more='messages: [ws]'), 'do not fit the definition of shop/msg/Gate')
    with pytest.raises(InputError, match='messages: there is no folder absent'):
        gate(GATE, more='messages: [absent]')


def test_wide_text_and_characters_read_as_text():
    idl = 'module shop { module msg { struct Sign { wstring text; char grade; }; }; };'
    data = CDR + struct.pack('<3I', 2, ord('é'), ord('水')) + b'B'
    bag = write_mcap('sign.mcap', [(0, ('/sign', 'shop/msg/Sign', idl, 'cdr'), data)])
    rules = (
        'a: {topic: /sign, field: text, equals: é水}, b: {topic: /sign, field: grade, equals: B}'
    )
    assert words(labelled(f'propositions: {{{rules}}}', bag).traces[0].labels) == ['a b']


@pytest.mark.parametrize(('encoding', 'head', 'value'), [('cdr', CDR, 200), ('ros1', b'', -56)])
def test_a_byte_is_signed_only_in_ros_1_even_inside_mcap(encoding, head, value):
    channel = '/code', 'shop/Code', 'byte data', encoding
    bag = write_mcap('a.mcap', [(t, channel, head + bytes([200 * (t == 1)])) for t in range(3)])
    assert is_right(labelled(f'propositions: {{lit: {{topic: /code, equals: {value}}}}}', bag))


def test_padding_is_passed_over_but_further_data_is_not():
    text = 'propositions: {lit: {topic: /fix, field: latitude, above: 0.5}}'
    for tail, fits in (bytes(7), True), (b'\1' * 7, True), (b'\1' * 8, False):
        rows = [(t, channel_of('/fix', fix(0, 0)), cdr(fix(t % 2, 0)) + tail) for t in range(3)]
        assert is_right(labelled(text, write_mcap('fix.mcap', rows))) == fits


def test_other_encodings_are_listed_and_passed_over(cli):
    note = 0.5, ('/note', 'shop.Note', b'\xff\xfe\x00', 'protobuf'), b'\x08\x01'
    bag = write_mcap('mixed.mcap', [note, *LAMP], profile='')
    assert is_right(labelled(LIT, bag))
    assert told(labelled('names: {topic: /note}', bag), 'they are in protobuf')
    listing = cli('label', bag)
    assert ('not read: protobuf' in listing.stdout, listing.stderr) == (True, '')


def test_a_database_with_a_definition_of_unknown_encoding_is_sound():
    bag = write_bag('run', LAMP, 'sqlite3')
    with closing(sqlite3.connect(bag / 'run.db3')) as database, database:
        database.execute(
            "UPDATE message_definitions SET encoding = 'unknown', encoded_message_definition = ''"
        )
    assert is_right(labelled(LIT, bag))


def test_an_early_ros_1_index_that_overstates_its_length_is_sound():
    data = (bag := write_bag('old.bag', LAMP)).read_bytes()
    seconds = struct.pack('<I', 1_700_000_000)
    assert data.count(b'\x24\0\0\0' + seconds) == 1
    bag.write_bytes(data.replace(b'\x24\0\0\0' + seconds, b'\x3c\0\0\0' + seconds))
    assert is_right(labelled(LIT, bag))


@pytest.mark.parametrize(
    ('write', 'name'), [(write_bag, 'a'), (write_bag, 'a.bag'), (write_mcap, 'a.mcap')]
)
def test_messages_written_out_of_order_across_chunks_are_read_in_order(write, name):
    rows = [(t, '/events', f'e{t}') for t in range(40)]
    mixed = random.Random(0).sample(rows + [(t, '/noise', 'x' * 200_000) for t in range(20)], 60)
    result = labelled('names: {topic: /events}', write(name, mixed))
    assert (words(result.traces[0].labels), result.problems) == ([row[2] for row in rows], [])


def test_a_recording_holds_the_definition_that_fits_its_messages():
    humble, kind = get_typestore(Stores.ROS2_HUMBLE), 'sensor_msgs/msg/Range'
    data = bytes(humble.serialize_cdr(humble.types[kind](fix(0, 0).header, 0, 1, 0, 4, 0.5), kind))
    with BagWriter('run') as writer:
        writer.write('/sonar', kind, data, 1)
    with AnyReader([Path('run')]) as reader:
        assert reader.deserialize(data, kind).range == np.float32(0.5)
    # An earlier rm_learning stored the newest definition, whichever release was running.
    newest = get_typestore(Stores.LATEST).generate_msgdef(kind, ros_version=2)[0]
    bag = write_mcap('old.mcap', [(0, ('/sonar', kind, newest, 'cdr'), data)])
    assert labelled('propositions: {near: {topic: /sonar, below: 1}}', bag).traces[0].labels


def test_a_database_files_a_services_events_under_the_service():
    bag = write_bag('run', LAMP, 'sqlite3')
    with closing(sqlite3.connect(bag / 'run.db3')) as database, database:
        database.execute("UPDATE topics SET type = 'shop/srv/Ask_Response'")
        database.execute(
            "UPDATE message_definitions SET topic_type = 'shop/srv/Ask', "
            'encoded_message_definition = ?',
            ['---\nbool data'],
        )
    assert is_right(labelled(LIT, bag))


def test_an_empty_type_of_any_package_is_a_pulse():
    channel = '/lamp', 'shop/msg/Empty', '', 'cdr'
    bag = write_mcap('a.mcap', [(0, channel, CDR), (1, channel, CDR + b'\0')])
    assert words(labelled(LIT, bag).traces[0].labels) == ['lit', 'lit']


@pytest.mark.parametrize('name', ['run', 'run.bag'])
@pytest.mark.parametrize('indexed', [True, False])
def test_a_zeroed_block_costs_only_the_episodes_that_it_touches(name, indexed):
    bag = write_bag(name, [(t, '/events', f'event{t:03}') for t in range(300)])
    data = (file := bag if bag.is_file() else bag / 'run.mcap').read_bytes()
    at = data.index(b'event100') + 9
    file.write_bytes(data[: at - 3] + bytes(512) + data[at + 509 : None if indexed else -9])
    result = labelled('names: {topic: /events}\nepisode: {ends_on: event199}', bag)
    assert [words(trace.labels) for trace in result.traces] == [
        [f'event{t:03}' for t in times] for times in (range(100), range(200, 300))
    ]
    assert told(result, 'is damaged')


def test_idl_may_have_comments_anywhere_and_enums():
    text = """#pragma once
    /* A mode. */ module demo { module msg { enum Kind { IDLE, BUSY };  // http://x
    @verbatim (language="comment", text="see http://x /* #") struct Mode { Kind kind; }; }; };"""
    channel = '/t', 'demo/msg/Mode', text, 'cdr'
    bag = write_mcap('run.mcap', [(n, channel, CDR + struct.pack('<i', n)) for n in range(3)])
    result = labelled('propositions: {busy: {topic: /t, field: kind, equals: 1}}', bag)
    assert (words(result.traces[0].labels), result.problems) == (['busy', ''], [])


def test_messages_that_do_not_decode_are_not_called_missing():
    bag = write_mcap('run.mcap', [(0, ('/t', 'Mode', '', 'json'), b'{}')])
    result = labelled('propositions: {busy: {topic: /t}}', bag)
    assert told(result, 'in json')
    assert not told(result, 'no messages')


@pytest.mark.parametrize('folder', ['ws', 'ws/src/shop-main', 'ws/src/shop-main/msg', 'flat'])
def test_given_definitions_win_whatever_their_folder_is_called(folder):
    for place in Path('ws/src/shop-main/msg'), Path('flat'):
        place.mkdir(parents=True)
        (place / 'Gate.msg').write_text('bool shut\nbool open')
    Path('ws/src/shop-main/package.xml').write_text('<package><name>shop</name></package>')
    channel = '/t', 'shop/msg/Gate', 'bool open\nbool shut', 'cdr'
    bag = write_mcap('run.mcap', [(n, channel, CDR + bytes([0, n])) for n in range(2)])
    text = f'propositions: {{open: {{topic: /t, field: open}}}}\nmessages: [{folder}]'
    assert words(labelled(text, bag).traces[0].labels) == ['open']


@pytest.mark.parametrize('zeros', [200, 10_000])
def test_a_file_without_chunks_gives_no_half_zeroed_message(zeros):
    file = write_mcap('run.mcap', [(t, '/events', f'event{t:03}') for t in range(60)])
    at = (data := file.read_bytes()).index(b'event020') + 6
    file.write_bytes(data[:at] + bytes(zeros) + data[at + zeros :])
    result = labelled('names: {topic: /events}\nepisode: {ends_on: event039}', file)
    kept = [range(20), range(40, 60)][: 1 + (zeros == 200)]
    assert [words(t.labels) for t in result.traces] == [[f'event{t:03}' for t in r] for r in kept]
    assert told(result, 'damaged')
