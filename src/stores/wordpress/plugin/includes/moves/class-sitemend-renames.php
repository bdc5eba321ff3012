<?php
/**
 * Records the address that a post or a term has had.
 *
 * @package sitemend
 */

/**
 * Notes the public addresses that a save may change, and records those that it has changed.
 */
final class Sitemend_Renames {
	/** So many pages or terms below a renamed one are recorded, nearest first. */
	const MAX_DESCENDANTS = 2000;

	/** Of one rename, so many moves get a rule in Redirection, which is slow to add them. The plugin serves the rest. */
	const MAX_RULES = 100;

	/**
	 * For each save that is under way: the addresses from before it, by reference.
	 *
	 * @var array<string, array<string, string>>
	 */
	private static array $before = array();

	/**
	 * Listens to each way in which a post or a term gets another address.
	 */
	public static function add_hooks(): void {
		add_action( 'pre_post_update', array( self::class, 'before_post_update' ), 10, 2 );
		// The slug of a parent changes as it goes to the trash, and deleting it gives its children another parent.
		add_action( 'wp_trash_post', static fn( $id ) => self::note( "post:$id", true ) );
		add_action( 'before_delete_post', static fn( $id ) => self::note( "post:$id", true ) );
		add_action( 'wp_insert_post', static fn( $id ) => self::record( "post:$id" ) );
		add_action( 'after_delete_post', static fn( $id ) => self::record( "post:$id" ) );

		add_action( 'edit_terms', static fn( $id ) => self::note( "term:$id", true ) );
		add_action( 'pre_delete_term', static fn( $id ) => self::note( "term:$id", true ) );
		foreach ( array( 'created_term', 'edited_term', 'delete_term' ) as $hook ) {
			add_action( $hook, static fn( $id ) => self::record( "term:$id" ) );
		}
	}

	/**
	 * Notes a post's address, and those below it if they are about to change.
	 *
	 * @param int   $id   The post.
	 * @param array $data Its new columns.
	 */
	public static function before_post_update( $id, $data = array() ): void {
		$post = get_post( $id );
		if ( $post ) {
			self::note( "post:$id", ( $data['post_name'] ?? '' ) !== $post->post_name || (int) ( $data['post_parent'] ?? 0 ) !== (int) $post->post_parent );
		}
	}

	/**
	 * Notes the addresses that a save may change.
	 *
	 * @param string $reference        What is about to be saved.
	 * @param bool   $with_descendants Whether the addresses below it may change too.
	 */
	private static function note( string $reference, bool $with_descendants ): void {
		$saved = Sitemend_Content::find( $reference );
		if ( ! $saved || ! $saved->has_page() ) {
			return;
		}
		$links = self::$before[ get_current_blog_id() . $reference ] ?? array();
		foreach ( array_merge( array( $saved ), $with_descendants ? self::descendants( $saved ) : array() ) as $content ) {
			if ( $content->is_public() ) {
				$links[ $content->reference() ] ??= $content->link();
			}
		}
		self::$before[ get_current_blog_id() . $reference ] = $links;
	}

	/**
	 * Records each noted address that is no longer in use. That of an unpublished post counts too, as the post may come
	 * back under another.
	 *
	 * @param string $reference What has been saved or deleted.
	 */
	private static function record( string $reference ): void {
		$before = self::$before[ get_current_blog_id() . $reference ] ?? null;
		unset( self::$before[ get_current_blog_id() . $reference ] );
		$rules_left = self::MAX_RULES;
		foreach ( array( $reference => $before[ $reference ] ?? '' ) + ( $before ?? array() ) as $each => $old ) {
			$content = Sitemend_Content::find( $each );
			if ( ! $content ) {
				if ( null !== $before ) {
					Sitemend_Move_Records::forget( $each );
				}
				continue;
			}
			$new = $content->is_public() ? $content->link() : '';
			if ( $new === $old ) {
				continue;
			}
			if ( self::is_pretty( $new ) ) {
				Sitemend_Move_Records::remove( new Sitemend_Address( $new ), Sitemend_Move_Records::RENAMED, Sitemend_Move_Records::SENT );
			}
			if ( self::is_pretty( $old ) && ! ( new Sitemend_Address( $old ) )->has_path_of( $new ) ) {
				$move = array(
					'kind'    => Sitemend_Move_Records::RENAMED,
					'from'    => wp_make_link_relative( $old ),
					'to'      => wp_make_link_relative( $new ),
					'content' => $each,
				);
				Sitemend_Move_Records::save( $move, self::is_pretty( $new ) && $rules_left-- > 0 );
			}
		}
	}

	/**
	 * Whether an address names a page of this site by its path. One such as `/?p=12` never changes.
	 *
	 * @param string $link The address, which may be empty.
	 */
	private static function is_pretty( string $link ): bool {
		$address = new Sitemend_Address( $link );
		return Sitemend_Address::is_on_host( $link ) && '' === $address->query && ! $address->is_front();
	}

	/**
	 * Lists what is below a page or a term.
	 *
	 * @param Sitemend_Content $top The page or the term.
	 * @return Sitemend_Content[]
	 */
	private static function descendants( Sitemend_Content $top ): array {
		global $wpdb;

		$is_post = $top->item instanceof WP_Post;
		if ( ! ( $is_post ? is_post_type_hierarchical( $top->type() ) : is_taxonomy_hierarchical( $top->type() ) ) ) {
			return array();
		}
		$children = $is_post
			? "SELECT ID FROM $wpdb->posts WHERE post_type = %s AND post_parent"
			: "SELECT term_id FROM $wpdb->term_taxonomy WHERE taxonomy = %s AND parent";
		$level    = array( $is_post ? $top->item->ID : $top->item->term_id );
		$found    = array();
		$room     = self::MAX_DESCENDANTS;
		while ( $level && $room > 0 ) {
			$parents = implode( ', ', array_map( 'intval', $level ) );
			$level   = array_diff( $wpdb->get_col( $wpdb->prepare( "$children IN ($parents) LIMIT %d", $top->type(), $room ) ), $found ); // phpcs:ignore WordPress.DB.PreparedSQL
			$found   = array_merge( $found, $level );
			$room   -= count( $level );
		}
		return Sitemend_Slugs::load( $found, $is_post ? 'post' : 'term' );
	}
}
