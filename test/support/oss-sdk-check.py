"""Tests the mock OSS server with Alibaba's own SDK, which checks each CRC64. Takes endpoint, bucket, secret and token."""

import os
import sys

import oss2

endpoint, name, secret, token = sys.argv[1:]


def bucket_for(key):
    auth = oss2.ProviderAuthV4(oss2.credentials.StaticCredentialsProvider("id", key, token))
    return oss2.Bucket(auth, endpoint, name, region="cn-test")


bucket = bucket_for(secret)
keys = sorted(["d/a b", "d/a+b", "d/a#b", "d/a%25b", "d/a?b", "d/中文", "d/e/f"])
for key in keys:
    bucket.put_object(key, key.encode(), headers={"x-oss-meta-spaced": "a  b"})
    got = bucket.get_object(key)
    assert (got.read(), got.headers["x-oss-meta-spaced"]) == (key.encode(), "a  b")
    assert got.client_crc == got.server_crc is not None
assert sorted(each.key for each in oss2.ObjectIteratorV2(bucket, "d/", "/", max_keys=2)) == [key.removesuffix("f") for key in keys]
assert bucket.get_object("d/e/f", byte_range=(2, 3)).read() == b"e/"

content = os.urandom(250_000)
upload = bucket.init_multipart_upload("large").upload_id
parts = []
for number, part in [(1, content[:200_000]), (2, content[200_000:])]:
    sent = bucket.upload_part("large", upload, number, part)
    parts.append(oss2.models.PartInfo(number, sent.etag, size=len(part), part_crc=sent.crc))
assert [part.size for part in oss2.PartIterator(bucket, "large", upload, max_parts=1)] == [200_000, 50_000]
assert [each.upload_id for each in bucket.list_multipart_uploads(prefix="large").upload_list] == [upload]
bucket.complete_multipart_upload("large", upload, parts)
assert bucket.get_object("large").read() == content
bucket.abort_multipart_upload("other", bucket.init_multipart_upload("other").upload_id)

assert bucket.get_bucket_versioning().status == "Enabled"
bucket.put_object("large", b"second")
bucket.delete_object("large")
history = bucket.list_object_versions(prefix="large")
assert [each.size for each in history.versions] == [6, 250_000] and history.delete_marker[0].is_latest
assert bucket.get_object("large", params={"versionId": history.versions[0].versionid}).read() == b"second"

for refused, code in [(bucket, "NoSuchKey"), (bucket_for("wrong"), "SignatureDoesNotMatch")]:
    try:
        refused.get_object("large")
    except oss2.exceptions.ServerError as error:
        assert error.code == code
    else:
        sys.exit(f"no {code}")
print("agreed")
