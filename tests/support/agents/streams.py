"""The APIs of Anthropic, OpenAI and Google, as far as a scripted model needs them.

Each reads the user's texts from a request, and spells a reply as server-sent events. `number`
counts the replies, and makes the ids.
"""

import json


class Messages:
    def user_texts(self, request):
        return _texts(message for message in request["messages"] if message["role"] == "user")

    def events(self, request, reply, number):
        usage = {
            "input_tokens": reply.input_tokens - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": 1,
        }
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request["model"], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": message}
        for index, (block, delta) in enumerate(self._blocks(reply, number)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if reply.calls else "end_turn"},
            "usage": {"output_tokens": reply.output_tokens},
        }
        yield {"type": "message_stop"}

    def _blocks(self, reply, number):
        if reply.text is not None:
            yield {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
        for index, call in enumerate(reply.calls):
            block = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": call.tool}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
            yield block | {"input": {}}, delta


class Responses:
    def user_texts(self, request):
        items = request["input"]
        return _texts(i for i in items if i.get("role") == "user" or i["type"] == "agent_message")

    def events(self, request, reply, number):
        response = {"id": f"resp_{number}", "model": request["model"]}
        yield {"type": "response.created", "response": response}
        for index, item in enumerate(self._items(reply, number)):
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        usage = {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        }
        yield {"type": "response.completed", "response": response | {"usage": usage}}

    def _items(self, reply, number):
        if reply.text is not None:
            message = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
            yield message | {"content": [{"type": "output_text", "text": reply.text}]}
        for index, call in enumerate(reply.calls):
            item = {"call_id": f"call_{number}_{index}", "name": call.tool}
            if call.namespace:
                item["namespace"] = call.namespace
            if isinstance(call.arguments, str):
                yield item | {"type": "custom_tool_call", "input": call.arguments}
            else:
                yield item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


class GenerateContent:
    def user_texts(self, request):
        turns = (turn for turn in request["contents"] if turn["role"] == "user")
        return (part.get("text", "") for turn in turns for part in turn["parts"])

    def events(self, request, reply, number):
        """Its one event has no type, and is also the whole of a reply that is not streamed."""
        parts = [] if reply.text is None else [{"text": reply.text}]
        parts += [{"functionCall": {"name": c.tool, "args": c.arguments}} for c in reply.calls]
        usage = {
            "promptTokenCount": reply.input_tokens,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": usage}


# By the end of the request's path.
APIS = {
    "/v1/messages": Messages(),
    "/v1/responses": Responses(),
    "streamGenerateContent": GenerateContent(),
    "generateContent": GenerateContent(),
}


def _texts(messages):
    for message in messages:
        content = message["content"]
        if isinstance(content, str):
            yield content
        else:
            # Codex passes a task to a subagent sealed by the model, which here leaves it plain.
            yield from (b.get("text") or b.get("encrypted_content", "") for b in content)
