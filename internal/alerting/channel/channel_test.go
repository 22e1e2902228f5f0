package channel

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestNewRequest_SignaturesMatchKnownValues(t *testing.T) {
	t.Parallel()
	config := Config{Protocol: DingTalk, URL: "https://robot.example/send?access_token=a", Secret: "test-secret"}
	now := time.Unix(1767225600, 0)
	request, err := config.newRequest(t.Context(), Message{Text: "x"}, now)
	require.NoError(t, err)
	require.Equal(t, "access_token=a&sign=AFrRozNJ4CDrkGns%2FKZYz5MU3sf0a%2FJCkWCBBGEEd%2F4%3D&timestamp=1767225600000", request.URL.RawQuery)

	config.Protocol = Feishu
	request, err = config.newRequest(t.Context(), Message{Text: `<at user_id="all">`}, now)
	require.NoError(t, err)
	body, err := io.ReadAll(request.Body)
	require.NoError(t, err)
	require.Equal(t, "Cbj4hosCTm12J/BNQ3BrTUysp1sng24yRG2he5zDQWI=", gjson.GetBytes(body, "sign").Str)
	require.Equal(t, "1767225600", gjson.GetBytes(body, "timestamp").Str)
	require.NotContains(t, gjson.GetBytes(body, "content.text").Str, "<")
}

func TestSend_ClassifiesResponsesAndNeverRevealsTheURL(t *testing.T) {
	t.Parallel()
	const token = "token-in-the-url"
	respond := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/%zz"+token)
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	echoRequestLine := func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "%s\r\n\r\n", r.URL)
		conn.Close()
	}
	for _, test := range []struct {
		protocol      Protocol
		handler       http.HandlerFunc
		expectedError string
	}{
		{Feishu, respond(200, `{"StatusCode":0}`), ""},
		{Webhook, respond(204, ""), ""},
		{DingTalk, respond(200, `{"errcode":300001,"errmsg":"`+token+`"}`), "code 300001"},
		{Feishu, respond(400, `{"code":19024}`), "keywords"},
		{WeCom, respond(200, `{"errcode":45009}`), "rate limit"},
		{Feishu, respond(429, `{"code":9499}`), "rate limit"},
		{WeCom, respond(200, "<html>"+token), "no result code"},
		{DingTalk, respond(500, `{"errcode":0}`), "HTTP 500"},
		{Webhook, respond(302, token), "connection failed"},
		{DingTalk, echoRequestLine, "connection failed"},
	} {
		server := httptest.NewServer(test.handler)
		config := Config{Protocol: test.protocol, URL: server.URL + "/" + token + "?key=" + token}
		err := config.Send(t.Context(), Message{Text: "x"})
		server.Close()
		if test.expectedError == "" {
			require.NoError(t, err)
			continue
		}
		require.ErrorContains(t, err, test.expectedError)
		require.NotContains(t, fmt.Sprintf("%+v", err), token)
	}
}

func TestValidate_NamesTheKeyWithoutItsValue(t *testing.T) {
	t.Parallel()
	const address = "https://robot.example/token"
	require.NoError(t, Config{Protocol: WeCom, URL: address}.Validate())
	for expectedError, config := range map[string]Config{
		"kind must be":     {Protocol: "slack", URL: address},
		"url must be":      {Protocol: Feishu, URL: "https://robot.example/%zz-token"},
		"allow_http":       {Protocol: Feishu, URL: "http://robot.example/token"},
		"language must be": {Protocol: Feishu, URL: address, Language: "fr"},
		"label must":       {Protocol: Feishu, URL: address, Label: "a\nb"},
		"must be base64":   {Protocol: Webhook, URL: address, Secret: "whsec_!token"},
	} {
		err := config.Validate()
		require.ErrorContains(t, err, expectedError)
		require.NotContains(t, err.Error(), "token")
	}
	require.Error(t, new(TimeOfDay).UnmarshalText([]byte("25:00")))
}
