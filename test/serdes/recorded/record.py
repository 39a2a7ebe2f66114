"""Usage: python record.py REGISTRY_URL. Prints what Confluent's serializers make of some values."""
import base64, json, os, sys, tempfile
import confluent_kafka
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.json_format import ParseDict
import grpc_tools
from grpc_tools import protoc

client = SchemaRegistryClient({'url': sys.argv[1]})
cases = {}
options = {'subject.name.strategy.type': 'TOPIC'}

def record(name, serializer, value, written=None, part='value', **facts):
    data = serializer(value if written is None else written, SerializationContext(name, part))
    cases[name] = {'value': value, 'hex': data.hex(), **facts}

def avro(name, schema, value, references=(), part='value'):
    given = Schema(json.dumps(schema), 'AVRO', list(references))
    record(name, AvroSerializer(client, given, conf=options), value, part=part, schema=schema)

line = {'type': 'record', 'name': 'Line', 'namespace': 'shop', 'fields': [
    {'name': 'sku', 'type': 'string'}, {'name': 'quantity', 'type': 'int'}]}

def order(*fields):
    return {'type': 'record', 'name': 'Order', 'namespace': 'shop', 'fields': [{'name': 'id', 'type': 'string'}, *fields]}

fields = [
    {'name': 'cents', 'type': 'long'},
    {'name': 'note', 'type': ['null', 'string'], 'default': None},
    {'name': 'lines', 'type': {'type': 'array', 'items': line}, 'default': []},
    {'name': 'state', 'type': {'type': 'enum', 'name': 'State', 'symbols': ['NEW', 'PAID']}, 'default': 'NEW'},
    {'name': 'weights', 'type': {'type': 'map', 'values': 'double'}, 'default': {}},
    {'name': 'at', 'type': {'type': 'long', 'logicalType': 'timestamp-millis'}, 'default': 0}]
lines = [{'sku': 'trà', 'quantity': -3}]
value = {'id': 'Huế-1', 'cents': -4000000000123, 'note': '🙂', 'lines': lines, 'state': 'PAID', 'weights': {'kg': 1.5}, 'at': 1798884000000}
avro('avro', order(*fields), value)
avro('avro-older', order({'name': 'cents', 'type': 'int'}), {'id': 'A', 'cents': 5})
tags = {'name': 'tags', 'type': {'type': 'map', 'values': {'type': 'array', 'items': 'string'}}}
avro('avro-newer', order(tags, *fields), {**value, 'tags': {'a': ['b', 'c']}})
avro('avro-incompatible', order({'name': 'cents', 'type': 'string'}), {'id': 'A', 'cents': 'five'})
client.register_schema('line', Schema(json.dumps(line), 'AVRO'))
avro('avro-referring', order(fields[0], {'name': 'lines', 'type': {'type': 'array', 'items': 'shop.Line'}}),
     {'id': 'A', 'cents': 5, 'lines': lines}, [SchemaReference('shop.Line', 'line', 1)])
avro('avro-key', {'type': 'string'}, 'Huế', part='key')
record('avro-bytes', AvroSerializer(client, '"bytes"', conf=options), [1, 2], b'\x01\x02')
for name, long in [('least', -2**63), ('odd', -2**52 - 1)]:
    avro(f'avro-{name}-long', {'type': 'long'}, long)
    cases[f'avro-{name}-long']['value'] = str(long)

def json_schema(name, properties, value):
    schema = {'$schema': 'http://json-schema.org/draft-07/schema#', 'title': 'Order', 'type': 'object',
              'properties': {'id': {'type': 'string'}, **properties}, 'required': ['id']}
    record(name, JSONSerializer(json.dumps(schema), client, conf=options), value, schema=schema)

json_schema('json', {'cents': {'type': 'integer', 'default': 0}}, {'id': 'A', 'cents': 5})
json_schema('json-older', {}, {'id': 'Huế'})

here, out = os.path.dirname(os.path.abspath(__file__)), tempfile.mkdtemp()
protoc.main(['', f'-I{here}', f'-I{grpc_tools.__path__[0]}/_proto', f'--python_out={out}', '--include_imports',
             f'--descriptor_set_out={out}/set', 'money.proto', 'order.proto', 'later.proto'])
sys.path.append(out)
import later_pb2, order_pb2

def protobuf(name, kind, value):
    record(name, ProtobufSerializer(kind, client, options), value, ParseDict(value, kind()), message=kind.DESCRIPTOR.full_name)

total = {'cents': '9007199254740993', 'currency': 'VND'}
protobuf('protobuf', order_pb2.Order, {'id': 'Huế-1', 'total': total, 'lines': lines, 'at': '2027-01-02T10:00:00Z'})
protobuf('protobuf-second', order_pb2.Refund, {'order': 'A'})
protobuf('protobuf-nested', order_pb2.Order.Line, lines[0])
protobuf('protobuf-later', later_pb2.Order, {'id': 'A', 'channel': 'web'})

descriptors = base64.b64encode(open(f'{out}/set', 'rb').read()).decode()
print(json.dumps({'confluentKafka': confluent_kafka.__version__, 'descriptors': descriptors, 'cases': cases}))
