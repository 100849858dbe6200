%% A node that hands its queue to its peers when it gets SIGTERM, as a message broker does.
%% It only asks a peer to fetch; the peer connects back by name, afresh for each batch.
-module(handover).
-export([start/0, init/1, handle_event/2, handle_call/2]).

-define(PORT, 8080).
-define(BATCHES, 20).
-define(BATCH, 50).
-define(EVERY_MS, 750).

start() ->
    register(queue, spawn(fun() -> queue(lists:seq(1, ?BATCHES * ?BATCH)) end)),
    ok = gen_event:swap_handler(erl_signal_server, {erl_signal_handler, []}, {?MODULE, []}),
    spawn(fun() ->
        {ok, Listener} = gen_tcp:listen(?PORT, [{active, false}, {packet, line}, {reuseaddr, true}, {backlog, 128}]),
        accept(Listener)
    end).

init(_) -> {ok, []}.
handle_call(_, State) -> {ok, ok, State}.
handle_event(sigterm, State) -> spawn(fun leave/0), {ok, State};
handle_event(_, State) -> {ok, State}.

queue(Messages) ->
    receive
        {fetch, Peer} ->
            {Batch, Rest} = lists:split(min(?BATCH, length(Messages)), Messages),
            [Peer ! {message, M} || M <- Batch],
            Peer ! done,
            queue(Rest)
    end.

leave() ->
    [_, Domain] = string:split(host(node()), "."),
    Peers = ["erl-" ++ [N] ++ "." ++ Domain || N <- "012"] -- [host(node())],
    Start = erlang:monotonic_time(millisecond),
    lists:foreach(fun(N) ->
        {ok, Socket} = gen_tcp:connect(lists:nth(N rem 2 + 1, Peers), ?PORT, [{active, false}]),
        ok = gen_tcp:send(Socket, ["FETCH ", atom_to_list(node()), "\n"]),
        {error, closed} = gen_tcp:recv(Socket, 0),
        timer:sleep(max(0, Start + N * ?EVERY_MS - erlang:monotonic_time(millisecond)))
    end, lists:seq(1, ?BATCHES)),
    io:format("exiting~n"),
    halt().

accept(Listener) ->
    {ok, Socket} = gen_tcp:accept(Listener),
    spawn(fun() -> serve(Socket, gen_tcp:recv(Socket, 0)), gen_tcp:close(Socket) end),
    accept(Listener).

serve(_, {ok, "FETCH " ++ Name}) ->
    Node = list_to_atom(string:trim(Name)),
    case inet:getaddr(host(Node), inet) of
        {ok, _} -> {queue, Node} ! {fetch, self()}, collect([]), disconnect_node(Node);
        {error, Why} -> io:format("lookup failed: ~p~n", [Why])
    end;
serve(Socket, {ok, Request}) ->
    lists:prefix("POST", Request) andalso io:format("client~n"),
    gen_tcp:send(Socket, "HTTP/1.0 200 OK\r\nContent-Length: 5\r\n\r\ndone\n"),
    gen_tcp:shutdown(Socket, write),
    discard(Socket);
serve(_, {error, _}) -> ok.

discard(Socket) ->
    case gen_tcp:recv(Socket, 0) of
        {ok, _} -> discard(Socket);
        {error, _} -> ok
    end.

collect(Got) ->
    receive
        {message, M} -> collect([integer_to_list(M) | Got]);
        done -> io:format("messages ~s~n", [lists:join(" ", Got)])
    after 10000 -> io:format("connection failed~n")
    end.

host(Node) -> lists:last(string:split(atom_to_list(Node), "@")).
