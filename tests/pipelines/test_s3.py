"""S3 through moto."""


def test_smoke(run, moto):
    s3 = moto.client("s3")
    s3.create_bucket(Bucket="smoke")
    s3.put_object(Bucket="smoke", Key="a b+", Body=b"hello")
    assert run({"type": "files", "files": ["s3://smoke/*"]}, env=moto.env) == [
        {"path": "s3://smoke/a b+", "data": b"hello"}
    ]
