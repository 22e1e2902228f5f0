package systemtest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/verifyonce/verifyonce/test/redistest"
)

// The credentials of every Robot.
const (
	RobotToken  = "robot-token-5f1d8c0e"
	RobotSecret = "SEC-robot-secret"
)

// RobotFault is how a Robot fails.
type RobotFault string

// The faults.
const (
	RobotHealthy   RobotFault = ""
	RobotDown      RobotFault = "down"      // HTTP 502, with a body that repeats the URL.
	RobotThrottled RobotFault = "throttled" // The product's code for its rate limit.
	RobotHanging   RobotFault = "hanging"
)

// Robot is a mock of a DingTalk, Feishu or WeCom robot, or of a plain webhook. It shares no code with the sender,
// and rejects a wrong token, a wrong signature, an old timestamp, an oversized text and over 20 requests a minute.
type Robot struct {
	Kind string
	URL  string

	t        testing.TB
	mu       sync.Mutex
	fault    RobotFault
	arrivals []time.Time
	texts    []string
}

// robotReplies has the bodies for success, a wrong credential and throttling. A webhook uses the status instead.
var robotReplies = map[string]map[int]string{
	"dingtalk": {200: `{"errcode":0,"errmsg":"ok"}`, 401: `{"errcode":310000,"errmsg":"` + RobotToken + `"}`, 429: `{"errcode":410100}`},
	"feishu":   {200: `{"code":0,"msg":"success"}`, 401: `{"code":19021,"msg":"` + RobotToken + `"}`, 429: `{"code":11232}`},
	"wecom":    {200: `{"errcode":0,"errmsg":"ok"}`, 401: `{"errcode":93000,"errmsg":"` + RobotToken + `"}`, 429: `{"errcode":45009}`},
}

// StartRobot starts a mock on loopback. kind is the value of the config key "kind".
func StartRobot(t testing.TB, kind string) *Robot {
	t.Helper()
	robot := &Robot{Kind: kind, t: t}
	server := httptest.NewServer(robot)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	robot.URL = server.URL + "/send?access_token=" + RobotToken
	return robot
}

// FormatEntry returns an item of a config's notifications list. extraKeys is YAML in flow style.
func (r *Robot) FormatEntry(extraKeys string) string {
	return fmt.Sprintf(`{kind: %s, url: %q, secret: %q, %s}`, r.Kind, r.URL, RobotSecret, extraKeys)
}

// SetFault sets how the following requests fail.
func (r *Robot) SetFault(fault RobotFault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

// Texts returns the messages that have been accepted.
func (r *Robot) Texts() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.texts)
}

// RequestCount returns the number of requests received, including rejected ones.
func (r *Robot) RequestCount() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.arrivals)
}

// FindParagraphs returns the paragraphs of the accepted messages that contain text. Each is about one event.
func (r *Robot) FindParagraphs(text string) []string {
	paragraphs := strings.Split(strings.Join(r.Texts(), "\n\n"), "\n\n")
	return slices.DeleteFunc(paragraphs, func(paragraph string) bool { return !strings.Contains(paragraph, text) })
}

// AwaitParagraphs waits until at least count paragraphs contain text, and returns them.
func (r *Robot) AwaitParagraphs(text string, count int) []string {
	r.t.Helper()
	description := fmt.Sprintf("the %s robot has %d paragraphs with %q", r.Kind, count, text)
	redistest.WaitUntil(r.t, description, func() bool { return len(r.FindParagraphs(text)) >= count })
	return r.FindParagraphs(text)
}

// ServeHTTP implements http.Handler.
func (r *Robot) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	status := r.receive(request, string(body))
	reply, hasReply := robotReplies[r.Kind][status]
	switch {
	case status == http.StatusGatewayTimeout:
		<-request.Context().Done()
	case hasReply:
		fmt.Fprint(w, reply)
	default:
		http.Error(w, request.URL.String(), status)
	}
}

func (r *Robot) receive(request *http.Request, body string) (status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrivals = append(r.arrivals, time.Now())
	if count := len(r.arrivals); count > 20 && time.Since(r.arrivals[count-21]) < time.Minute {
		r.t.Errorf("the %s robot received over 20 requests in a minute", r.Kind)
	}
	text, isAuthentic := r.parse(request, body)
	isJSON := strings.HasPrefix(request.Header.Get("Content-Type"), "application/json")
	switch {
	case r.fault == RobotDown:
		return http.StatusBadGateway
	case r.fault == RobotThrottled:
		return http.StatusTooManyRequests
	case r.fault == RobotHanging:
		return http.StatusGatewayTimeout
	case !isAuthentic || request.URL.Query().Get("access_token") != RobotToken:
		return http.StatusUnauthorized
	case request.Method != http.MethodPost || !isJSON || text == "" || len(text) > 2048:
		return http.StatusBadRequest
	}
	if found := FindPersonalData(body); len(found) > 0 {
		r.t.Errorf("a notification has personal data: %v", found)
	}
	r.texts = append(r.texts, text)
	return http.StatusOK
}

func (r *Robot) parse(request *http.Request, body string) (text string, isAuthentic bool) {
	getField := func(path string) string { return gjson.Get(body, path).Str }
	switch r.Kind {
	case "dingtalk":
		timestamp := request.URL.Query().Get("timestamp")
		isSigned := request.URL.Query().Get("sign") == computeHMAC(RobotSecret, timestamp+"\n"+RobotSecret)
		return getField("text.content"), isSigned && isRecent(timestamp, time.Millisecond) && getField("msgtype") == "text"
	case "feishu":
		isSigned := getField("sign") == computeHMAC(getField("timestamp")+"\n"+RobotSecret, "")
		return getField("content.text"), isSigned && isRecent(getField("timestamp"), time.Second) && getField("msg_type") == "text"
	case "wecom":
		return getField("text.content"), getField("msgtype") == "text"
	}
	timestamp := request.Header.Get("Webhook-Timestamp")
	expected := "v1," + computeHMAC(RobotSecret, request.Header.Get("Webhook-Id")+"."+timestamp+"."+body)
	return getField("text"), request.Header.Get("Webhook-Signature") == expected && isRecent(timestamp, time.Second)
}

func computeHMAC(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func isRecent(timestamp string, unit time.Duration) bool {
	count, err := strconv.ParseInt(timestamp, 10, 64)
	return err == nil && time.Since(time.Unix(0, count*int64(unit))).Abs() < time.Hour
}
