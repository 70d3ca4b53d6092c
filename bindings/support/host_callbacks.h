#pragma once

#include "support/bindings.h"
#include "tokenmill/io/host.h"

namespace tokenmill::bindings {

/// Returns callbacks that call the methods of `host`, an instance of `Host` in
/// `_adapters/sources.py`. `host` must outlive the result.
HostCallbacks to_host_callbacks(nb::handle host);

/// Calls `renderer.render_chats`, with the contract of RenderChats in tokenmill/chat/renderer.h.
/// Can be called from any thread.
std::string render_chats(nb::handle renderer, std::string_view source, std::string_view requests);

}  // namespace tokenmill::bindings
