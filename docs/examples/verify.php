<?php
function call(string $path, ?array $body = null): array
{
    $context = stream_context_create(['http' => [
        'method' => $body ? 'POST' : 'GET',
        'header' => ['Authorization: Bearer ' . getenv('VERIFYONCE_KEY'), 'Content-Type: application/json', 'Prefer: wait=30'],
        'content' => $body ? json_encode($body) : '',
        'timeout' => 40,
        'ignore_errors' => true,
    ]]);
    $text = file_get_contents(getenv('VERIFYONCE_URL') . '/v1/verifications' . $path, false, $context);
    $reply = json_decode($text, true, flags: JSON_THROW_ON_ERROR);
    return isset($reply['id']) ? $reply : throw new RuntimeException($reply['detail']);
}

$result = call('', ['phone' => '13800000001', 'id_number' => '119999196001010019', 'name' => '测甲乙']);
while (in_array($result['status'], ['queued', 'running'])) {
    usleep(500_000);
    $result = call('/' . $result['id']);
}
echo $result['verdict'] ?? $result['error']['message'], "\n";
