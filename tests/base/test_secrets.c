#include "base/secrets.h"
#include "unit.h"

TEST(secrets, hides_passwords_and_keeps_the_rest)
{
    static const char *const cases[][2] = {
        {"rtsp://admin:hunter2@10.0.0.1:554/a", "rtsp://admin:***@10.0.0.1:554/a"},
        {"location=rtsp://admin:p@ss/w0rd@cam/a", "location=rtsp://admin:***@cam/a"},
        {"rtsp://admin:1234@cam", "rtsp://admin:***@cam"},
        {"http://cam/a?user=me&pass=x&w=3", "http://cam/a?user=me&pass=***&w=3"},
        {"srt://host:7001?passphrase=x", "srt://host:7001?passphrase=***"},
        {"rtmp://a.example/live2/abcd-1234", "rtmp://a.example/live2/***"},
        {"location=RTMPS://me:x@host:443/app/in/key?a=b live=1",
         "location=RTMPS://me:***@host:443/app/*** live=1"},
        {"sink location='rtmp://host/app/key' sync=0",
         "sink location='rtmp://host/app/***' sync=0"},
        {"rtmp://host/app?token=x/key", "rtmp://host/app***"},
        {"rtmp://host/app?token=x playpath=key", "rtmp://host/app?token=*** playpath=***"},
        {"rtmp://host/app/ a/b", NULL},
        {"rtsp://host/app/stream", NULL},
        {"user-pw=two words", "user-pw=***"},
        {"src user-pw = 'a b' ! sink", "src user-pw =*** ! sink"},
        {"h, Authorization=(string)\"Bearer\\ x\", a=(int)1;", "h, Authorization=***, a=(int)1;"},
        {"--db-password=x", "--db-password=***"},
        {"pem=abc", "pem=***"},
        {"-----BEGIN RSA PRIVATE KEY-----\nabc", "-----BEGIN RSA PRIVATE KEY***"},
        {"s, a=(string)\"BEGIN\\ PRIVATE\\ KEY-----abc\";",
         "s, a=(string)\"BEGIN\\ PRIVATE KEY***"},
        {"s, u=\"http://c/\\?password\\=x\\&w\\=3\", a=1",
         "s, u=\"http://c/\\?password\\=***\\&w\\=3\", a=1"},
        {"s, u=\"http://c/\\?pass\\=x\", a=1", "s, u=\"http://c/\\?pass\\=***\", a=1"},
        {"s, u=\"rtsp://me:x\\@cam\"", "s, u=\"rtsp://me:***@cam\""},
        {"app --password 'a b' -v", "app --password *** -v"},
        {"app --no-auth --port 80 key value", NULL},
        {"http://host:80/me@example", NULL},
        {"ssh://me@host:22", NULL},
        {"x264enc pass=quant key-int-max=30", NULL},
        {"app --db-pass a --requirepass b DB_PASS=c",
         "app --db-pass *** --requirepass *** DB_PASS=***"},
        {"app --dsn me:p:w@tcp(db:3306)/x", "app --dsn me:***@tcp(db:3306)/x"},
        {"app --airflow_pass=a --lobby-pass b", "app --airflow_pass=*** --lobby-pass ***"},
        {"app me@tcp(db:3306)/x", NULL},
        {"enc multi-pass=2 --bypass x --low_pass 3", NULL},
        {"=", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *shown = secrets_hide(cases[i][0]);
        g_assert_cmpstr(shown, ==, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

TEST(secrets, hides_the_word_after_an_option_with_a_secret_name)
{
    g_autofree char *shown = secrets_hide_command((const char *const[]){
        "app", "--password", "hunter2", "--token=x", "file", "--no-auth", "--port", "80", NULL});
    g_assert_null(strstr(shown, "hunter2"));
    g_assert_true(g_str_has_suffix(shown, " file --no-auth --port 80"));
}
